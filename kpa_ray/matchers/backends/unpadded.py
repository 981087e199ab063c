"""A faster forward pass for BERT, RoBERTa and MPNet, which skips work that scoring does not need.

A batch is one matrix with a row for each token, and no padding. A classifier's last layer is
computed for the first token of each input alone.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from itertools import groupby
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from kpa_ray.matchers.backends.linear import Linear

_FAMILIES = ("bert", "roberta", "xlm-roberta", "mpnet")
# oneDNN compiles a kernel for each number of rows, so there should be few such numbers.
_ROW_STEP = 8

Inputs = Sequence[Mapping[str, list[int]]]
# Inputs of one length that follow each other: their first row, their number and that length.
Run = tuple[int, int, int]


def can_unpad(network: Any) -> bool:
    config = network.config
    return (
        config.model_type in _FAMILIES
        and config.hidden_act == "gelu"
        and not getattr(config, "is_decoder", False)
    )


@dataclass(frozen=True)
class _Layer:
    query_key_value: Linear
    attention_out: Linear
    attention_norm: nn.Module
    up: Linear
    down: Linear
    norm: nn.Module

    @classmethod
    def of(cls, layer: Any, dtype: torch.dtype) -> "_Layer":
        block = layer.attention
        if hasattr(block, "attn"):  # MPNet's names
            inputs, out, norm = (block.attn.q, block.attn.k, block.attn.v), block.attn.o, block
        else:
            inputs = block.self.query, block.self.key, block.self.value
            out, norm = block.output.dense, block.output
        return cls(
            Linear(*inputs, dtype=dtype),
            Linear(out, dtype=dtype),
            deepcopy(norm.LayerNorm),
            Linear(layer.intermediate.dense, dtype=dtype, gelu=True),
            Linear(layer.output.dense, dtype=dtype),
            deepcopy(layer.output.LayerNorm),
        )


class Unpadded:
    """Runs a transformer without padding.

    It copies the weights that it needs: sharing one would keep the whole checkpoint mapped.
    """

    @torch.inference_mode()
    def __init__(
        self, network: Any, max_length: int, classifier: bool, dtype: torch.dtype, sample: Inputs
    ) -> None:
        """`sample` holds typical inputs, on which the int8 layers are calibrated."""
        body, self.device = network.base_model, network.device
        self._heads = network.config.num_attention_heads
        self._position_bias = None
        if hasattr(body.encoder, "compute_position_bias"):
            window = torch.empty(1, max_length, device=self.device)
            self._position_bias = body.encoder.compute_position_bias(window).detach()
        self._head = None
        if classifier:
            pooler = [body.pooler] if network.config.model_type == "bert" else []
            self._head = deepcopy(nn.Sequential(*pooler, network.classifier))
        self._embeddings = deepcopy(body.embeddings)
        self._layers = [_Layer.of(layer, dtype) for layer in body.encoder.layer]
        self.read(sample)

    def read(self, inputs: Inputs) -> tuple[Any, Tensor]:
        """The output and the attention mask, as from transformers. Sorted inputs are quickest."""
        with torch.autocast(self.device.type, enabled=False):
            return self._read(inputs)

    def _read(self, inputs: Inputs) -> tuple[Any, Tensor]:
        runs, states = self._embed(inputs)
        for layer in self._layers:
            first_only = self._head is not None and layer is self._layers[-1]
            attended = self._attend(layer.query_key_value(states), runs, first_only)
            if first_only:
                states = torch.cat(
                    [states[at : at + n * length : length] for at, n, length in runs]
                )
            states = layer.attention_norm(states + layer.attention_out(attended))
            states = layer.norm(states + layer.down(layer.up(states)))

        lengths = [len(tokens["input_ids"]) for tokens in inputs]
        places = torch.arange(max(lengths), device=self.device)
        mask = places < torch.tensor(lengths, device=self.device)[:, None]
        if self._head is not None:
            return SimpleNamespace(logits=self._head(states[:, None])), mask
        padded = nn.utils.rnn.pad_sequence(states[: sum(lengths)].split(lengths), batch_first=True)
        return SimpleNamespace(last_hidden_state=padded), mask

    def _embed(self, inputs: Inputs) -> tuple[list[Run], Tensor]:
        runs, rows, start = [], [], 0
        for length, alike in groupby(inputs, lambda tokens: len(tokens["input_ids"])):
            members = list(alike)
            ids = {
                name: torch.tensor([tokens[name] for tokens in members], device=self.device)
                for name in ("input_ids", "token_type_ids")
                if name in members[0]
            }
            rows.append(self._embeddings(**ids).flatten(0, 1))
            runs.append((start, len(members), length))
            start += len(members) * length
        rows.append(rows[0].new_zeros(-start % _ROW_STEP, rows[0].shape[1]))
        return runs, torch.cat(rows)

    def _attend(self, projected: Tensor, runs: Sequence[Run], first_only: bool) -> Tensor:
        width, rows = projected.shape[1] // 3, []
        projected = projected.float() if projected.is_cpu else projected  # quicker than bf16
        for start, count, length in runs:
            run = projected[start : start + count * length].view(count, length, 3, self._heads, -1)
            query, key, value = run.permute(2, 0, 3, 1, 4)
            asked = 1 if first_only else length
            bias = self._position_bias
            attended = nn.functional.scaled_dot_product_attention(
                query[:, :, :asked],
                key,
                value,
                None if bias is None else bias[..., :asked, :length].to(query.dtype),
            )
            rows.append(attended.transpose(1, 2).reshape(-1, width))
        if not first_only:
            rows.append(projected.new_zeros(len(projected) - start - count * length, width))
        return torch.cat(rows)
