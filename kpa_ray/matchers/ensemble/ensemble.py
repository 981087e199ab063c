"""Any matchers, joined into one calibrated score."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import expit

from kpa_ray.corpus.pairing import Group
from kpa_ray.corpus.text.descriptions import without_examples
from kpa_ray.corpus.text.normal_form import tidy
from kpa_ray.matchers.ensemble.combiner import Evidence, combine
from kpa_ray.matchers.ensemble.gate import read_plausible, refine
from kpa_ray.matchers.ensemble.review import ScoreGroups, openness, read_opened, reviewed
from kpa_ray.matchers.manifest import FORMAT_VERSION, Combiner, EnsembleManifest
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
        return self.combiner.gated

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        competition = self.combiner.competition
        scorers = keep_examples_for(
            competition.member if competition else None,
            {name: member.score for name, member in self.members.items()},
        )
        scored = {name: score(groups) for name, score in scorers.items() if name != self.gated}
        evidence = [
            dict(zip(scored, row, strict=True)) for row in zip(*scored.values(), strict=True)
        ]
        combiners = [
            self.combiner if tidy(g.topic) else self.combiner_without_topic for g in groups
        ]
        if not self.gated:
            return list(map(_result, evidence, map(combine, evidence, combiners)))
        read_by = self._review if self.combiner.review else self._read_at_gate
        read, logits = read_by(scorers[self.gated], groups, evidence, combiners)
        members = (own | {self.gated: pairs} for own, pairs in zip(evidence, read, strict=True))
        return list(map(_result, members, logits))

    def _review(
        self,
        score: ScoreGroups,
        groups: Sequence[Group],
        evidence: Sequence[Evidence],
        combiners: Sequence[Combiner],
    ) -> tuple[list[Scores], list[np.ndarray]]:
        reviews = [combiner.review for combiner in combiners if combiner.review]
        logits = list(map(combine, evidence, combiners))
        opened = list(
            map(np.ones_like, logits) if self.exhaustive else map(openness, logits, reviews)
        )
        overlap = self.members.get("overlap")
        read, shared = read_opened(score, overlap.score if overlap else None, groups, opened)
        return read, list(map(reviewed, logits, opened, read, shared, reviews))

    def _read_at_gate(
        self,
        score: ScoreGroups,
        groups: Sequence[Group],
        evidence: Sequence[Evidence],
        combiners: Sequence[Combiner],
    ) -> tuple[list[Scores], list[np.ndarray]]:
        gates = [combiner.gate for combiner in combiners if combiner.gate]
        readings = read_plausible(score, groups, evidence, gates, self.exhaustive, self._likeness)
        refined = map(refine, evidence, gates, readings)
        return [reading.pairs for reading in readings], list(map(combine, refined, combiners))

    def save(self, folder: Path) -> EnsembleManifest:
        for name, member in self.members.items():
            (folder / name).mkdir()
            write_manifest(member.save(folder / name), folder / name)
        return EnsembleManifest(
            format_version=FORMAT_VERSION,
            kind="ensemble",
            members=list(self.members),
            combiner=self.combiner,
            combiner_without_topic=self.combiner_without_topic,
        )


def keep_examples_for(
    bi_encoder: str | None, scorers: Mapping[str, ScoreGroups]
) -> dict[str, ScoreGroups]:
    """Examples are for the bi-encoder, if there is one, where they move a key point towards them.

    A cross-encoder would ask a text to say them too, and overlap would find any word in them.
    """
    return {
        name: score if bi_encoder in (name, None) else partial(_score_without_examples, score)
        for name, score in scorers.items()
    }


def _score_without_examples(score: ScoreGroups, groups: Sequence[Group]) -> list[Scores]:
    return score([replace(g, key_points=list(map(without_examples, g.key_points))) for g in groups])


def _result(members: Evidence, logits: np.ndarray) -> Scores:
    cut = np.bitwise_or.reduce([scores.cut for scores in members.values()])
    values = {name: each.values for name, each in members.items()}
    vectors = next((each.vectors for each in members.values() if each.vectors is not None), None)
    return Scores(expit(logits), logits, cut, values, vectors=vectors)
