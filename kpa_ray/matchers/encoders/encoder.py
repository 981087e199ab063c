"""What the bi-encoder and the cross-encoder share: batching, scoring, saving and loading."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from kpa_ray import bundled
from kpa_ray.corpus.pairing import Group
from kpa_ray.errors import RunError
from kpa_ray.matchers.backends.crowding import in_turn
from kpa_ray.matchers.backends.lanes import in_lanes
from kpa_ray.matchers.backends.linear import scoring_dtype
from kpa_ray.matchers.backends.unpadded import Unpadded, can_unpad
from kpa_ray.matchers.devices import Device, choose_device, give_way
from kpa_ray.matchers.encoders import batching, direct, hub, pretrained
from kpa_ray.matchers.encoders.between_batches import batch_done
from kpa_ray.matchers.manifest import (
    CARD_NAME,
    FORMAT_VERSION,
    HEAD_FILE,
    Base,
    EncoderKind,
    EncoderManifest,
    Pooling,
)
from kpa_ray.matchers.protocol import Scores, Structure

Tokens = dict[str, list[Any]]
# One row per input, from a batch's output, its attention mask and the positions of its inputs.
Pool = Callable[[Any, Tensor, list[int]], Tensor]

_MOST_CHARACTERS_PER_TOKEN = 20


class EncoderSettings(NamedTuple):
    max_length: int
    use_topic: bool
    regression: bool = False
    pooling: Pooling = Pooling()
    balance_descriptions: bool = False


class Logits(NamedTuple):
    values: Tensor
    cut: np.ndarray
    structure: Structure | None = None
    vectors: np.ndarray | None = None


class Encoder(nn.Module, ABC):
    """A transformer as a matcher. Training calls `forward`, and so does `score`."""

    kind: ClassVar[EncoderKind]
    classifier: ClassVar[bool]

    def __init__(self, network: Any, tokenizer: Any, base: Base, settings: EncoderSettings) -> None:
        super().__init__()
        self.network = network
        self.head = self._new_head()
        self.tokenizer = tokenizer
        self.tokenizer.truncation_side = "right"
        self.base = base
        self.max_length, self.use_topic, self.regression = settings[:3]
        self.pooling, self.balance_descriptions = settings[3:]
        # Whether its weights can no longer change, so that its results may be kept.
        self.is_fixed = False
        self._in_training: Unpadded | None = None

    @classmethod
    def from_base(
        cls,
        base: Base,
        settings: EncoderSettings,
        lora_rank: int | None = None,
        frozen_layers: int = 0,
        trained: Path | None = None,
    ) -> Self:
        """Ready for training. `trained` may hold an adapter and a head to go on from."""
        loaded = pretrained.load_pretrained(
            hub.files_of(base), base.name, classifier=cls.classifier
        )
        settings = settings._replace(max_length=min(settings.max_length, pretrained.window(loaded)))
        network = loaded.network
        adapter = trained if trained and (trained / pretrained.ADAPTER_FILE).exists() else None
        if adapter and not lora_rank:
            network = pretrained.merge_adapter(network, adapter).requires_grad_(True)
        if frozen_layers:
            pretrained.freeze_layers(network, frozen_layers, base.name)
        if lora_rank:
            network = pretrained.add_adapter(loaded, lora_rank, classifier=cls.classifier)
            if adapter:
                pretrained.continue_adapter(network, adapter)
        encoder = cls(network, loaded.tokenizer, base, settings)
        if trained and encoder.head:
            encoder.head.load_state_dict(load_file(trained / HEAD_FILE))
        return encoder

    @classmethod
    def load_plain(cls, folder: Path, manifest: EncoderManifest) -> Self:
        """With the network of transformers, and any adapter merged into it."""
        base, is_adapter = manifest.base_model, manifest.weights == "lora"
        source, name = (hub.files_of(base), base.name) if is_adapter else (folder, str(folder))
        network, tokenizer, _ = pretrained.load_pretrained(source, name, classifier=cls.classifier)
        if is_adapter:
            network = pretrained.merge_adapter(network, folder)
        return cls._assemble(network, tokenizer, folder, manifest)

    @classmethod
    def _assemble(
        cls, network: Any, tokenizer: Any, folder: Path, manifest: EncoderManifest
    ) -> Self:
        use_topic = manifest.input_template == "texts-and-topic"
        settings = EncoderSettings(
            manifest.max_length,
            use_topic,
            manifest.regression,
            manifest.pooling,
            manifest.balance_descriptions,
        )
        encoder = cls(network, tokenizer, manifest.base_model, settings)
        if encoder.head:
            encoder.head.load_state_dict(load_file(folder / HEAD_FILE))
        return encoder.eval()

    @classmethod
    def load(
        cls, folder: Path, manifest: EncoderManifest, may_use_int8: bool, device: Device = None
    ) -> Self:
        """For scoring only: it can be neither trained nor saved."""
        with suppress(torch.OutOfMemoryError):
            return cls._load_on(choose_device(device), folder, manifest, may_use_int8)
        instead = give_way(device, "the model does not fit into its free memory")
        return cls._load_on(instead, folder, manifest, may_use_int8)

    @classmethod
    def _load_on(
        cls, device: torch.device, folder: Path, manifest: EncoderManifest, may_use_int8: bool
    ) -> Self:
        known = direct.load_known(folder, manifest)
        encoder = (
            cls._assemble(*known, folder, manifest) if known else cls.load_plain(folder, manifest)
        )
        network = encoder.to(device).network
        encoder.is_fixed = True
        if can_unpad(network):
            lines = bundled.CALIBRATION.read_text(encoding="utf-8").splitlines()
            firsts, seconds = zip(*(line.split("\t") for line in lines), strict=True)
            segments = [firsts, seconds] if cls.classifier else [firsts + seconds]
            sample = encoder._tokenise(*segments, truncation=True)
            dtype = scoring_dtype(network.device, may_use_int8)
            del encoder.network  # which torch would not let anything but a module replace
            encoder.network = Unpadded.for_scoring(
                network, manifest.max_length, cls.classifier, dtype, sample
            )
        return encoder

    def train_unpadded(self, dtype: torch.dtype) -> None:
        """Take the quicker way where it suits: an adapter on a CPU. There is no dropout then."""
        network = self.network
        if hasattr(network, "peft_config") and can_unpad(network) and network.device.type == "cpu":
            self._in_training = Unpadded.for_training(
                network, self.max_length, self.classifier, dtype
            )

    def save(self, folder: Path) -> EncoderManifest:
        network = self.network
        is_adapter = hasattr(network, "peft_config")
        if is_adapter and self.base.revision is None:
            # A local base may move or change, so the folder takes all the weights.
            network, is_adapter = copy.deepcopy(network).merge_and_unload(), False
        with pretrained.quiet():
            if is_adapter:
                config = network.peft_config["default"]
                config.base_model_name_or_path, config.revision = self.base.name, self.base.revision
                config.target_modules = sorted(config.target_modules)
                network.save_pretrained(folder, save_embedding_layers=False)
                (folder / CARD_NAME).unlink(missing_ok=True)  # peft's blank template
            else:
                network.save_pretrained(folder)
                self.tokenizer.save_pretrained(folder)
        if self.head:
            save_file(self.head.state_dict(), folder / HEAD_FILE)
        return EncoderManifest(
            format_version=FORMAT_VERSION,
            kind=self.kind,
            base_model=self.base.without_path(),
            weights="lora" if is_adapter else "full",
            max_length=self.max_length,
            input_template="texts-and-topic" if self.use_topic else "texts",
            regression=self.regression,
            pooling=self.pooling,
            balance_descriptions=self.balance_descriptions,
        )

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        filled = [group for group in groups if group.arguments and group.key_points]
        was_training = self.training
        try:
            with torch.inference_mode():
                outputs = iter(self.eval()(filled) if filled else [])
        except torch.OutOfMemoryError as error:
            raise RunError(
                "The GPU's memory ran out. Close other programs that use it, or use --device cpu."
            ) from error
        finally:
            self.train(was_training)
        results = []
        for group in groups:
            if group.arguments and group.key_points:
                logits, cut, structure, vectors = next(outputs)
                scores = Scores.from_logits(logits.cpu().double().numpy(), cut)
                results.append(replace(scores, structure=structure, vectors=vectors))
            else:
                results.append(Scores.from_rows([], group))
        return results

    def count_cuts(self, groups: Sequence[Group]) -> int:
        """How many arguments will not be read in full, found without running the network."""
        return sum(
            len(tokens["input_ids"]) > self.max_length
            for group in groups
            for tokens in self._longest_inputs(group)
        )

    @abstractmethod
    def _longest_inputs(self, group: Group) -> list[Tokens]:
        """For each argument, the longest input that it is part of, uncut."""

    @abstractmethod
    def forward(self, groups: Sequence[Group]) -> list[Logits]:
        """The log-odds of every pair, a matrix per group. No group may be empty."""

    def _new_head(self) -> nn.ParameterDict:
        return nn.ParameterDict()

    def _tokenise(
        self, *segments: Sequence[str], truncation: str | bool = False, offsets: bool = False
    ) -> list[Tokens]:
        # Cutting two very long texts takes the tokenizer quadratic time.
        limit = self.max_length * _MOST_CHARACTERS_PER_TOKEN if truncation else None
        encoded = self.tokenizer(
            *([text[:limit] for text in segment] for segment in segments),
            truncation=truncation,
            max_length=self.max_length if truncation else None,
            return_offsets_mapping=offsets,
            split_special_tokens=True,  # a "</s>" in a user's text is only text
            verbose=False,
        )
        return [dict(zip(encoded, row, strict=True)) for row in zip(*encoded.values(), strict=True)]

    def _run(self, inputs: Sequence[Tokens], pool: Pool) -> Tensor:
        """Run the network in batches of like length, and return the pooled rows in input order."""
        device = self.network.device
        unpadded = self.network if isinstance(self.network, Unpadded) else self._in_training
        lengths = [len(tokens["input_ids"]) for tokens in inputs]
        run: Callable[..., Iterator] = map
        if not unpadded or device.type != "cpu":
            batches = batching.padded(lengths, device)
        elif not self.is_fixed:
            batches = batching.unpadded(lengths, self.training)
        elif (lanes := batching.lanes_for(lengths)) > 1:
            batches, run = batching.equal(lengths, lanes), in_lanes
        else:
            batches, run = batching.unpadded(lengths, self.training), in_turn
        read = unpadded.read if unpadded else self._read_padded

        def pooled(batch: list[int]) -> tuple[list[int], Tensor, int]:
            output, mask = read([inputs[index] for index in batch])
            return batch, pool(output, mask, batch).float(), mask.numel()

        order, rows = [], []
        for batch, own, tokens in run(pooled, batches):
            rows.append(own)
            order += batch
            batch_done(tokens)
        return torch.cat(rows)[torch.tensor(order, device=device).argsort()]

    def _read_padded(self, inputs: list[Tokens]) -> tuple[Any, Tensor]:
        padded = self.tokenizer.pad(
            inputs, padding_side="right", return_tensors="pt", verbose=False
        )
        padded = padded.to(self.network.device)
        return self.network(**padded), padded["attention_mask"]
