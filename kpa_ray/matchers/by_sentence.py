"""Any matcher, applied to each sentence of an argument."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from kpa_ray.corpus.pairing import Group
from kpa_ray.corpus.text.sentences import Span, sentence_spans
from kpa_ray.matchers.manifest import Manifest
from kpa_ray.matchers.protocol import Matcher, Scores


@dataclass(frozen=True)
class BySentence:
    """A pair's score is that of the argument's best sentence."""

    matcher: Matcher

    def score(self, groups: Sequence[Group]) -> list[Scores]:
        spans = [list(map(sentence_spans, group.arguments)) for group in groups]
        split = [
            replace(
                g,
                arguments=[
                    t[a:b] for t, own in zip(g.arguments, each, strict=True) for a, b in own
                ],
            )
            for g, each in zip(groups, spans, strict=True)
        ]
        return list(map(_best, self.matcher.score(split), spans))

    def save(self, folder: Path) -> Manifest:
        return self.matcher.save(folder)


def _best(scores: Scores, spans: list[list[Span]]) -> Scores:
    columns = np.arange(scores.values.shape[1])
    rows = np.empty((len(spans), len(columns)), dtype=int)
    cut = np.empty(rows.shape, dtype=np.uint8)
    start = 0
    for argument, own in enumerate(spans):
        sentences = slice(start, start + len(own))
        rows[argument] = start + scores.values[sentences].argmax(axis=0)
        cut[argument] = np.bitwise_or.reduce(scores.cut[sentences])
        start = sentences.stop
    places = np.array([span for own in spans for span in own], dtype=int).reshape(-1, 2)
    return Scores(
        scores.values[rows, columns],
        scores.evidence[rows, columns],
        cut,
        {name: values[rows, columns] for name, values in scores.members.items()},
        sentences=places[rows],
    )
