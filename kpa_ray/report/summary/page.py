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

from kpa_ray.corpus.survey import Survey
from kpa_ray.corpus.text.contacts import Masked, mask
from kpa_ray.corpus.text.normal_form import WORD, normalise
from kpa_ray.report.pages import write_page
from kpa_ray.study.compare import LEAST_GROUP
from kpa_ray.study.prevalence import Hit, Topic, interval

_BEST, _WEAKEST, _UNMATCHED = 5, 3, 10
_SIDES = {1: "For", -1: "Against", 0: ""}


class Quote(NamedTuple):
    before: str
    sentence: str
    after: str
    id: str
    score: float | None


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
    share: float
    interval: tuple[float, float]
    matches: int
    best: list[Quote]
    weakest: list[Quote]


@dataclass(frozen=True)
class Section:
    topic: Topic
    groups: pd.DataFrame

    @property
    def title(self) -> str:
        return mask(self.topic.name)

    @cached_property
    def bars(self) -> list[Bar]:
        return [self._bar(position) for position in self.topic.ranked()]

    @cached_property
    def scale(self) -> float:
        """The share at which a bar is full."""
        return max((bar.interval[1] for bar in self.bars), default=1)

    @property
    def unmatched(self) -> list[Quote]:
        """An even sample."""
        found = self.topic.unmatched
        sample = found[:: max(1, len(found) // _UNMATCHED)][:_UNMATCHED]
        return [self._quote(Hit(at, math.nan, (0, 0))) for at in sample]

    @property
    def comparisons(self) -> list[dict[str, Any]]:
        """For each column, its groups and a row of cells for each bar."""
        topic, tables = self.topic, []
        for column, table in self.groups.groupby("by", sort=False):
            cells = defaultdict(list)
            for row in table.assign(group=table["group"].map(mask)).to_dict("records"):
                cells[row["key_point_id"], row["family"]].append(row)
            rows = [
                (bar, cells[topic.key_points[bar.position].entry.id, bar.own is not None])
                for bar in self.bars
            ]
            tables.append({"column": column, "groups": rows[0][1], "rows": rows})
        return tables

    def data(self) -> dict[str, Any]:
        """Every answer and match, for the script."""
        entries = (answer.entry for answer in self.topic.answers)
        return {
            "answers": [[e.id, m.text] for e, m in zip(entries, self._masked, strict=True)],
            "keyPoints": [mask(point.entry.text) for point in self.topic.key_points],
            "hits": [
                [[h.answer, _score(h), *self._masked[h.answer].span(*h.sentence)] for h in hits]
                for hits in self.topic.hits
            ],
            "unmatched": self.topic.unmatched,
        }

    @cached_property
    def _masked(self) -> list[Masked]:
        return [Masked(answer.entry.text) for answer in self.topic.answers]

    def _bar(self, position: int) -> Bar:
        topic = self.topic
        point, hits = topic.key_points[position], topic.hits[position]
        count = topic.count(topic.members(position, family=True))
        # The same words five times over would tell a reader nothing.
        distinct: dict[str, Hit] = {}
        for hit in hits:
            text = topic.answers[hit.answer].entry.text
            words = WORD.findall(normalise(text[slice(*hit.sentence)] or text))
            distinct.setdefault(" ".join(words), hit)
        shown = list(distinct.values())
        return Bar(
            position,
            mask(point.entry.text),
            mask(point.entry.description),
            _SIDES[point.entry.stance],
            len(topic.lineages[position]) - 1,
            point.source_id,
            count,
            topic.count(topic.members(position)) if position in topic.parents else None,
            count / topic.base,
            interval(count, topic.base),
            len(hits),
            [self._quote(hit) for hit in shown[:_BEST]],
            [] if point.is_catch_all else [self._quote(h) for h in shown[_BEST:][-_WEAKEST:]],
        )

    def _quote(self, hit: Hit) -> Quote:
        masked = self._masked[hit.answer]
        text, (start, end) = masked.text, masked.span(*hit.sentence)
        name = self.topic.answers[hit.answer].entry.id
        return Quote(text[:start], text[start:end], text[end:], name, _score(hit))


def write_report(
    path: Path,
    survey: Survey,
    topics: Sequence[Topic],
    groups: pd.DataFrame,
    method: Mapping[str, str],
    warnings: Sequence[str],
    quotes: bool,
) -> None:
    sections = [Section(t, groups[groups["topic"] == t.name]) for t in topics if t.answers]
    script = files(__package__).joinpath("page.js").read_text(encoding="utf-8")
    write_page(
        path,
        "report/summary/page.html",
        source=mask(Path(survey.source).name),
        sections=sections,
        unit=("person", "people") if survey.respondent else ("answer", "answers"),
        least_group=LEAST_GROUP,
        method=method,
        warnings=warnings,
        quotes=quotes,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=[section.data() for section in sections] if quotes else [],
    )


def _score(hit: Hit) -> float | None:
    return None if math.isnan(hit.score) else round(hit.score, 2)
