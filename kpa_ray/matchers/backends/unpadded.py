"""A faster forward pass for BERT, RoBERTa and MPNet, for scoring and for training.

A batch is one matrix with a row for each token, and no padding. A classifier's last layer is
computed for the first token of each input alone.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import Tensor, nn

from kpa_ray.matchers.backends.linear import Linear, Product
from kpa_ray.matchers.backends.trainable import TrainableLinear

_FAMILIES = ("bert", "roberta", "xlm-roberta", "mpnet")
# oneDNN compiles a kernel for each number of rows, so there should be few such numbers.
_ROW_STEP, _ROW_STEP_IN_TRAINING = 8, 32

Inputs = Sequence[Mapping[str, list[int]]]
# Inputs of one length that follow each other: their number, and that length.
Run = tuple[int, int]
# Takes a module from the network: itself, or a copy.
Take = Callable[[Any], Any]


def can_unpad(network: Any) -> bool:
    config = network.config
    return (
        config.model_type in _FAMILIES
        and config.hidden_act == "gelu"
        and not getattr(config, "is_decoder", False)
    )


def _keep_freed_memory() -> None:
    """glibc hands a layer's results back to the system, and faults them in again for the next.

    It stops that for blocks up to the largest that it has seen freed, if that is under 32 MiB.
    """
    torch.empty(30 * 2**20, dtype=torch.uint8, device="cpu")


@dataclass(frozen=True)
class _Layer:
    query_key_value: Product
    attention_out: Product
    attention_norm: nn.Module
    up: Product
    down: Product
    norm: nn.Module

    @classmethod
    def of(cls, layer: Any, linear: Callable[..., Product], take: Take) -> Self:
        block = layer.attention
        if hasattr(block, "attn"):  # MPNet's names
            inputs, out, norm = (block.attn.q, block.attn.k, block.attn.v), block.attn.o, block
        else:
            inputs = block.self.query, block.self.key, block.self.value
            out, norm = block.output.dense, block.output
        return cls(
            linear(*inputs),
            linear(out),
            take(norm.LayerNorm),
            linear(layer.intermediate.dense, gelu=True),
            linear(layer.output.dense),
            take(layer.output.LayerNorm),
        )


class Unpadded:
    """Runs a transformer without padding, and without dropout."""

    def __init__(
        self,
        network: Any,
        max_length: int,
        classifier: bool,
        linear: Callable[..., Product],
        take: Take,
        row_step: int,
    ) -> None:
        body, self.device = network.base_model, network.device
        self._heads, self._row_step = network.config.num_attention_heads, row_step
        self._position_bias = None
        if hasattr(body.encoder, "compute_position_bias"):
            window = torch.empty(1, max_length, device=self.device)
            self._position_bias = body.encoder.compute_position_bias(window).detach()
        self._head = None
        if classifier:
            pooler = [body.pooler] if network.config.model_type == "bert" else []
            self._head = take(nn.Sequential(*pooler, network.classifier))
        self._embeddings = take(body.embeddings)
        self._layers = [_Layer.of(layer, linear, take) for layer in body.encoder.layer]

    @classmethod
    @torch.inference_mode()
    def for_scoring(
        cls, network: Any, max_length: int, classifier: bool, dtype: torch.dtype, sample: Inputs
    ) -> Self:
        """`sample` holds typical inputs, on which the int8 layers are calibrated.

        It copies the weights that it needs: sharing one would keep the whole checkpoint mapped.
        """
        _keep_freed_memory()
        linear = partial(Linear, dtype=dtype)
        unpadded = cls(network, max_length, classifier, linear, deepcopy, _ROW_STEP)
        unpadded.read(sample)
        return unpadded

    @classmethod
    def for_training(
        cls, network: Any, max_length: int, classifier: bool, dtype: torch.dtype
    ) -> Self:
        """For a network with a LoRA adapter, whose weights it shares."""
        inner, linear = network.get_base_model(), partial(TrainableLinear, dtype=dtype)
        return cls(inner, max_length, classifier, linear, lambda own: own, _ROW_STEP_IN_TRAINING)

    def read(self, inputs: Inputs) -> tuple[Any, Tensor]:
        """The output and the attention mask, as from transformers. Sorted inputs are quickest."""
        with torch.autocast(self.device.type, enabled=False):
            return self._read(inputs)

    def _read(self, inputs: Inputs) -> tuple[Any, Tensor]:
        lengths = torch.tensor([len(tokens["input_ids"]) for tokens in inputs], device=self.device)
        starts = lengths.cumsum(0) - lengths
        runs, states = self._embed(inputs)
        for layer in self._layers:
            first_only = self._head is not None and layer is self._layers[-1]
            attended = self._attend(layer.query_key_value(states), runs, first_only)
            if first_only:
                states = states[starts]
            states = layer.attention_norm(states + layer.attention_out(attended))
            states = layer.norm(states + layer.down(layer.up(states)))

        places = torch.arange(max(length for _, length in runs), device=self.device)
        mask = places < lengths[:, None]
        if self._head is not None:
            return SimpleNamespace(logits=self._head(states[:, None])), mask
        padded = nn.functional.embedding((starts[:, None] + places) * mask, states)
        return SimpleNamespace(last_hidden_state=padded), mask

    def _embed(self, inputs: Inputs) -> tuple[list[Run], Tensor]:
        runs, rows = [], []
        for length, alike in groupby(inputs, lambda tokens: len(tokens["input_ids"])):
            members = list(alike)
            ids = {
                name: torch.tensor([tokens[name] for tokens in members], device=self.device)
                for name in ("input_ids", "token_type_ids")
                if name in members[0]
            }
            rows.append(self._embeddings(**ids).flatten(0, 1))
            runs.append((len(members), length))
        rows.append(rows[0].new_zeros(-sum(map(len, rows)) % self._row_step, rows[0].shape[1]))
        return runs, torch.cat(rows)

    def _attend(self, projected: Tensor, runs: Sequence[Run], first_only: bool) -> Tensor:
        width, rows = projected.shape[1] // 3, []
        projected = projected.float() if projected.is_cpu else projected  # quicker than bf16
        sizes = [count * length for count, length in runs]
        *parts, spare = projected.split([*sizes, len(projected) - sum(sizes)])
        for part, (count, length) in zip(parts, runs, strict=True):
            query, key, value = part.view(count, length, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
            bias = self._position_bias
            if bias is not None:
                bias = bias[..., : 1 if first_only else length, :length].to(query.dtype)
            attended = nn.functional.scaled_dot_product_attention(
                query[:, :, :1] if first_only else query, key, value, bias
            )
            rows.append(attended.transpose(1, 2).reshape(-1, width))
        if not first_only:
            rows.append(spare.new_zeros(len(spare), width))
        return torch.cat(rows)
