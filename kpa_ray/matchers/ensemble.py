"""Any matchers, joined into one calibrated score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kpa_ray.data.pairing import Group
from kpa_ray.data.text import tidy
from kpa_ray.matchers.manifest import EnsembleManifest, Weights, write_manifest
from kpa_ray.matchers.protocol import Matcher, Scores


@dataclass(frozen=True)
class Ensemble:
    """Evidence is spread differently when no topic is given, so that case has its own weights."""

    members: Mapping[str, Matcher]
    combiner: Weights
    combiner_without_topic: Weights

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        scored = {name: member.score(groups) for name, member in self.members.items()}
        results = []
        for index, group in enumerate(groups):
            weights = self.combiner if tidy(group.topic) else self.combiner_without_topic
            evidence = {name: scores[index].evidence for name, scores in scored.items()}
            cut = np.bitwise_or.reduce([scores[index].cut for scores in scored.values()])
            results.append(Scores.from_logits(combine(evidence, weights), cut))
        return results

    def save(self, folder: Path) -> EnsembleManifest:
        for name, member in self.members.items():
            (folder / name).mkdir()
            write_manifest(member.save(folder / name), folder / name)
        return EnsembleManifest(
            kind="ensemble",
            members=list(self.members),
            combiner=self.combiner,
            combiner_without_topic=self.combiner_without_topic,
        )


def combine(evidence: Mapping[str, np.ndarray], weights: Weights) -> np.ndarray:
    """Log-odds: the members' weighted sum, lowered by its distance from the argument's best.

    Unlike a softmax, this leaves a score unchanged when a weaker or a duplicate key point is added.
    """
    total = np.sum([weights.members[name] * values for name, values in evidence.items()], axis=0)
    best = total.max(axis=1, keepdims=True, initial=-np.inf)
    return total - weights.gap * (best - total) + weights.bias
