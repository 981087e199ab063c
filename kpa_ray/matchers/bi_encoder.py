"""The bi-encoder: a vector for each text, and a cosine for each pair."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kpa_ray.data.pairing import Group
from kpa_ray.data.text import normalise
from kpa_ray.matchers.encoder import Encoder, Logits, Tokens
from kpa_ray.matchers.protocol import Scores

# A text that only repeats its topic has nothing left once that is taken out. Without this
# floor under its squared length, rounding noise would decide its scores.
_LENGTH_FLOOR = 0.01


class BiEncoder(Encoder):
    """Texts on one topic all resemble each other, so the topic's direction is projected out."""

    kind = "bi-encoder"
    classifier = False

    def forward(self, groups: Sequence[Group]) -> list[Logits]:
        positions: dict[str, int] = {}

        def locate(texts: Sequence[str]) -> list[int]:
            return [positions.setdefault(normalise(text), len(positions)) for text in texts]

        located = [
            (
                locate(group.arguments),
                locate(group.key_points),
                locate([group.topic] if self.use_topic and normalise(group.topic) else []),
            )
            for group in groups
        ]
        vectors, cut = self._embed(list(positions))
        with torch.autocast(vectors.device.type, enabled=False):
            return [
                Logits(
                    self._compare(vectors[arguments], vectors[key_points], vectors[topic]),
                    cut[arguments, None] * Scores.ARGUMENT_CUT
                    | cut[key_points] * Scores.KEY_POINT_CUT,
                )
                for arguments, key_points, topic in located
            ]

    def _longest_inputs(self, group: Group) -> list[Tokens]:
        return self._tokenise([normalise(text) for text in group.arguments])

    def _embed(self, texts: list[str]) -> tuple[Tensor, np.ndarray]:
        inputs = self._tokenise(texts)
        cut = np.array([len(tokens["input_ids"]) > self.max_length for tokens in inputs])
        for index in np.flatnonzero(cut):
            inputs[index] = self._tokenise([texts[index]], truncation=True)[0]
        return nn.functional.normalize(self._run(inputs), dim=1), cut

    def _compare(self, arguments: Tensor, key_points: Tensor, topic: Tensor) -> Tensor:
        """`topic` has one row, or none."""

        def beyond_topic(vectors: Tensor) -> Tensor:
            rest = vectors - vectors @ topic.T @ topic
            return rest / (rest.square().sum(dim=1, keepdim=True) + _LENGTH_FLOOR).sqrt()

        cosine = beyond_topic(arguments) @ beyond_topic(key_points).T
        case = len(topic)
        return self.head["log_scale"][case].exp() * (cosine - self.head["midpoint"][case])

    def _new_head(self) -> nn.ParameterDict:
        """How a cosine becomes log-odds: first without a topic, then with one."""
        return nn.ParameterDict(
            {
                "log_scale": nn.Parameter(torch.full((2,), math.log(10))),
                "midpoint": nn.Parameter(torch.tensor([0.65, 0.4])),
            }
        )

    def _pool(self, output: Any, attention_mask: Tensor) -> Tensor:
        mask = attention_mask.unsqueeze(-1)
        return (output.last_hidden_state.float() * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1)
