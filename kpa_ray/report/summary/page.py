"""report.html. It shows a few quotes by itself; its script adds the rest, and the search."""

import base64
import hashlib
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from kpa_ray.corpus.text.contacts import mask
from kpa_ray.corpus.text.normal_form import WORD, normalise
from kpa_ray.report.pages import write_page
from kpa_ray.report.summary.method import Notice
from kpa_ray.study.check_results import POOR_F1
from kpa_ray.study.compare import LEAST_GROUP
from kpa_ray.study.count import Base
from kpa_ray.study.results import StudyCounts, Topic

_BEST, _WEAKEST, _UNMATCHED = 5, 3, 10
_SIDES = {1: "For", -1: "Against", 0: ""}
_KINDS = {
    "corrected": ("corrected_share", "corrected_low", "corrected_high"),
    "weighted": ("weighted_share", "weighted_low", "weighted_high"),
    "counted": ("share", "share_low", "share_high"),
}


class Hit(NamedTuple):
    """An answer under a key point, with its best sentence. A catch-all's has no score."""

    answer: int
    score: float | None = None
    start: int = 0
    end: int = 0
    is_decided: bool = False


class Quote(NamedTuple):
    before: str
    sentence: str
    after: str
    id: str
    score: float | None
    is_decided: bool


@dataclass(frozen=True)
class Bar:
    position: int
    text: str
    description: str
    side: str
    depth: int
    source: str
    # With its descendants; `own` is without them, or None if it has none.
    count: int
    own: int | None
    # The figures of its row in `StudyCounts.figures`.
    figures: Mapping[str, Any]
    # The best of those: "corrected", "weighted" or "counted".
    kind: str
    share: float
    interval: tuple[float, float]
    matches: int
    best: list[Quote]
    weakest: list[Quote]


@dataclass(frozen=True)
class Section:
    results: StudyCounts
    topic: Topic
    # For each key point, the best first.
    hits: Mapping[int, list[Hit]]

    @property
    def title(self) -> str:
        return mask(self.topic.name)

    @cached_property
    def bars(self) -> list[Bar]:
        points = self.topic.key_points
        rows = self.results.figures[points.start : points.stop].reset_index(names="at")
        return [self._bar(_known(row)) for row in rows.to_dict("records")]

    @cached_property
    def scale(self) -> float:
        """The share at which a bar is full."""
        return max((bar.interval[1] for bar in self.bars), default=1)

    @property
    def unmatched(self) -> list[Quote]:
        """An even sample."""
        found = self.topic.unmatched
        sample = found[:: max(1, len(found) // _UNMATCHED)][:_UNMATCHED]
        return [self._quote(Hit(at)) for at in sample]

    @property
    def comparisons(self) -> list[dict[str, Any]]:
        """For each column, its groups and a row of cells for each bar."""
        groups, points, tables = self.results.groups, self.results.key_points, []
        for column, table in groups[groups["topic"] == self.topic.name].groupby("by", sort=False):
            cells = defaultdict(list)
            for row in table.to_dict("records"):
                cells[row["key_point_id"], row["family"]].append(_known(row))
            first = self.topic.key_points.start
            rows = [(b, cells[points[first + b.position].id, b.own is not None]) for b in self.bars]
            tables.append({"column": column, "groups": rows[0][1], "rows": rows})
        return tables

    def data(self) -> dict[str, Any]:
        """Every answer and match, for the script. Its positions count from the topic's start."""
        results, topic, first = self.results, self.topic, self.topic.answers.start
        return {
            "answers": [[self._name(at), results.answers[at].text] for at in topic.answers],
            "keyPoints": [mask(results.key_points[at].text) for at in topic.key_points],
            "hits": [
                [(hit.answer - first, *hit[1:]) for hit in self.hits[at]] for at in topic.key_points
            ],
            "unmatched": [at - first for at in topic.unmatched],
        }

    def _bar(self, figures: dict[str, Any]) -> Bar:
        point, hits = self.results.key_points[figures["at"]], self.hits[figures["at"]]
        # The same words five times over would tell a reader nothing.
        distinct: dict[str, Hit] = {}
        for hit in hits:
            text = self.results.answers[hit.answer].text
            words = WORD.findall(normalise(text[hit.start : hit.end] or text))
            distinct.setdefault(" ".join(words), hit)
        shown = list(distinct.values())
        doubtful = [] if point.is_catch_all else [h for h in shown[_BEST:] if not h.is_decided]
        kind = next(k for k, names in _KINDS.items() if f"family_{names[0]}" in figures)
        share, low, high = (figures[f"family_{name}"] for name in _KINDS[kind])
        return Bar(
            figures["at"] - self.topic.key_points.start,
            mask(point.text),
            mask(point.description),
            _SIDES[point.stance],
            figures["depth"],
            point.source_id,
            figures["family_count"],
            figures["count"] if figures["is_parent"] else None,
            figures,
            kind,
            share,
            (low, high),
            len(hits),
            [self._quote(hit) for hit in shown[:_BEST]],
            [self._quote(hit) for hit in doubtful[-_WEAKEST:]],
        )

    def _quote(self, hit: Hit) -> Quote:
        text, start, end = self.results.answers[hit.answer].text, hit.start, hit.end
        parts = text[:start], text[start:end], text[end:]
        return Quote(*parts, self._name(hit.answer), hit.score, hit.is_decided)

    def _name(self, at: int) -> str:
        answer = self.results.answers[at]
        return f"{answer.id} of wave {answer.wave}" if answer.wave else answer.id


def _known(row: Mapping[Any, Any]) -> dict[str, Any]:
    return {name: value for name, value in row.items() if pd.notna(value)}


def write_report(
    path: Path,
    results: StudyCounts,
    source: str,
    method: Mapping[str, str],
    notice: Notice | None,
    warnings: Sequence[str],
    quotes: bool,
) -> None:
    hits = defaultdict(list)
    ranked = results.matches.sort_values(["score", "argument"], ascending=[False, True])
    for at, point, score, start, end, decision in ranked.itertuples(index=False):
        rounded = None if math.isnan(score) else round(score, 2)
        hits[point].append(Hit(at, rounded, start, end, decision == 1))
    sections = [Section(results, topic, hits) for topic in results.topics if topic.answers]
    script = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
    write_page(
        path,
        "report/summary/page.html",
        source=source,
        sections=sections,
        unit=("person", "people") if results.base is Base.PEOPLE else ("answer", "answers"),
        least_group=LEAST_GROUP,
        method=method,
        notice=notice,
        poor_f1=POOR_F1,
        is_checked=any(bar.kind == "corrected" for each in sections for bar in each.bars),
        warnings=warnings,
        quotes=quotes,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=[section.data() for section in sections] if quotes else [],
    )
