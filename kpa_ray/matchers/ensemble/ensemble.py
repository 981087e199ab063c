"""Any matchers, joined into one calibrated score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.special import expit

from kpa_ray.corpus.pairing import Group
from kpa_ray.corpus.text.normal_form import tidy
from kpa_ray.matchers.ensemble.combiner import Evidence, combine
from kpa_ray.matchers.ensemble.gate import read_plausible, refine
from kpa_ray.matchers.manifest import Combiner, EnsembleManifest
from kpa_ray.matchers.manifest_file import write_manifest
from kpa_ray.matchers.memo import Memo
from kpa_ray.matchers.protocol import Matcher, Scores


@dataclass(frozen=True)
class Ensemble:
    """A matcher made of others. Their scores differ without a topic, hence a second combiner."""

    members: Mapping[str, Matcher]
    combiner: Combiner
    combiner_without_topic: Combiner
    exhaustive: bool = False
    _likeness: Memo[np.ndarray] = field(default_factory=Memo, init=False, repr=False, compare=False)

    @property
    def gated(self) -> str | None:
        """The member that reads only plausible pairs."""
        return self.combiner.gate.member if self.combiner.gate else None

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        scored = {n: member.score(groups) for n, member in self.members.items() if n != self.gated}
        evidence = [
            dict(zip(scored, row, strict=True)) for row in zip(*scored.values(), strict=True)
        ]
        combiners = [
            self.combiner if tidy(g.topic) else self.combiner_without_topic for g in groups
        ]
        if not self.gated:
            return list(map(_result, evidence, evidence, combiners))
        gates = [combiner.gate for combiner in combiners if combiner.gate]
        score = self.members[self.gated].score
        readings = read_plausible(score, groups, evidence, gates, self.exhaustive, self._likeness)
        members = (e | {self.gated: read.pairs} for e, read in zip(evidence, readings, strict=True))
        return list(map(_result, members, map(refine, evidence, gates, readings), combiners))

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


def _result(members: Evidence, evidence: Evidence, combiner: Combiner) -> Scores:
    logits = combine(evidence, combiner)
    cut = np.bitwise_or.reduce([scores.cut for scores in members.values()])
    values = {name: each.values for name, each in members.items()}
    vectors = next((each.vectors for each in members.values() if each.vectors is not None), None)
    return Scores(expit(logits), logits, cut, values, vectors=vectors)
