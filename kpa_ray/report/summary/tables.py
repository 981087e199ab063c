"""A summary's tables. Answers in them are masked, or left out altogether."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.survey import Survey
from kpa_ray.corpus.text.contacts import Masked, mask
from kpa_ray.study.prevalence import Topic, interval

_SIDES = ["topic", "stance"]
_OPTIONAL = [*_SIDES, "description", "parent_id", "source_id", "family", "key_point_description"]


def key_point_table(topics: Sequence[Topic]) -> pd.DataFrame:
    has_families = any(topic.parents for topic in topics)
    rows, notes = [], []
    for topic in topics:
        for at in topic.ranked():
            point, count = topic.key_points[at], topic.count(topic.members(at))
            family, base = topic.count(topic.members(at, family=True)), topic.base or np.nan
            rows.append(
                (
                    *(point.entry.id, point.entry.text, count, count / base, *_sides(point.entry)),
                    *(point.entry.description, point.parent_id, family, family / base),
                    *(topic.base, *interval(count, topic.base), point.source_id),
                )
            )
            notes.append(point.notes)
    families = ["family_count", "family_share"]
    names = ["key_point_id", "key_point", "count", "share", *_SIDES, "description", "parent_id"]
    table = _table(rows, [*names, *families, "base", "share_low", "share_high", "source_id"])
    table = table if has_families else table.drop(columns=families)
    return table.join(pd.DataFrame(notes, dtype=object).fillna(""))


def match_table(topics: Sequence[Topic], quotes: bool) -> pd.DataFrame:
    """In the order of the answers. With its `match` column, `data split` takes it as labels."""
    rows = []
    for topic in topics:
        found = [(hit, at) for at, hits in enumerate(topic.hits) for hit in hits]
        for hit, at in sorted(found, key=lambda each: (each[0].answer, each[1])):
            answer, point = topic.answers[hit.answer].entry, topic.key_points[at].entry
            masked = Masked(answer.text)
            sentence = masked.text[slice(*masked.span(*hit.sentence))]
            rows.append(
                (
                    answer.id,
                    point.id,
                    hit.score,
                    sentence,
                    True,
                    point.text,
                    masked.text,
                    *_sides(answer),
                    point.description,
                )
            )
    names = ["arg_id", "key_point_id", "score", "sentence", "match", "key_point", "argument"]
    table = _table(rows, [*names, *_SIDES, "key_point_description"])
    return table if quotes else table.drop(columns=["sentence", "argument"])


def unmatched_table(topics: Sequence[Topic], quotes: bool) -> pd.DataFrame:
    entries = (topic.answers[at].entry for topic in topics for at in topic.unmatched)
    table = _table(
        [(e.id, mask(e.text), *_sides(e)) for e in entries], ["arg_id", "argument", *_SIDES]
    )
    return table if quotes else table.drop(columns="argument")


def skipped_table(survey: Survey) -> pd.DataFrame:
    rows = [(entry.id, reason, *_sides(entry)) for entry, reason in survey.skipped]
    return _table(rows, ["arg_id", "reason", *_SIDES])


def group_table(groups: pd.DataFrame) -> pd.DataFrame:
    return _without_unused(groups.assign(group=groups["group"].map(mask)))


def _without_unused(table: pd.DataFrame) -> pd.DataFrame:
    """Without the optional columns that hold nothing."""
    present = [name for name in _OPTIONAL if name in table]
    return table.drop(columns=[n for n in present if not table[n].dropna().astype(bool).any()])


def _sides(entry: Entry) -> tuple[str, int | None]:
    return entry.topic, entry.stance or None


def _table(rows: Sequence[tuple[Any, ...]], names: list[str]) -> pd.DataFrame:
    return _without_unused(pd.DataFrame(rows, columns=names).astype({"stance": "Int64"}))
