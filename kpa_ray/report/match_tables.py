"""The tables of `match` and `batch`: a row for each pair, and a row for each key point."""

from collections.abc import Sequence

import pandas as pd

from kpa_ray.corpus.codebook import WEIGHTED
from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.pairing import Pairing
from kpa_ray.study.count import sentences_of


def pair_table(pairing: Pairing, scored: pd.DataFrame, is_match: pd.Series) -> pd.DataFrame:
    arguments = _frame(pairing.arguments, scored["argument"])
    key_points = _frame(pairing.key_points, scored["key_point"])
    table = pd.DataFrame(
        {
            "arg_id": arguments["id"],
            "key_point_id": key_points["id"],
            "score": scored["score"],
            "match": is_match,
            "argument": arguments["text"],
            "key_point": key_points["text"],
        }
    )
    if "start" in scored:
        table["sentence"] = sentences_of(pairing.arguments, scored)
    return _with_sides(
        table,
        arguments["topic"].mask(arguments["topic"] == "", key_points["topic"]),
        arguments["stance"].mask(arguments["stance"] == 0, key_points["stance"]),
    ).join(_member_scores(scored))


def key_point_table(counts: pd.DataFrame, entries: Sequence[Entry]) -> pd.DataFrame:
    key_points, is_found = _frame(entries, counts["key_point"]), counts["count"] > 0
    table = pd.DataFrame(
        {
            "key_point_id": key_points["id"],
            "key_point": key_points["text"],
            "count": counts["count"],
            "share": counts["share"],
            "best_quote": counts["quote"].where(is_found, ""),
        }
    )
    topics = key_points["topic"] if any(entry.topic for entry in entries) else counts["topic"]
    with_sides = _with_sides(table, topics, key_points["stance"])
    return with_sides.join(_member_scores(counts).where(is_found)).join(
        counts.filter(["base", "base_name", *WEIGHTED])
    )


def skipped_table(pairing: Pairing) -> pd.DataFrame:
    rows = [
        (table, entries[index].id, entries[index].place, reason)
        for table, entries, skipped in (
            ("arguments", pairing.arguments, pairing.skipped_arguments),
            ("key_points", pairing.key_points, pairing.skipped_key_points),
        )
        for index, reason in skipped.items()
    ]
    return pd.DataFrame(rows, columns=["table", "id", "place", "reason"])


def _member_scores(scored: pd.DataFrame) -> pd.DataFrame:
    return scored.filter(regex="_score$")


def _frame(entries: Sequence[Entry], positions: pd.Series) -> pd.DataFrame:
    rows = [(entry.id, entry.text, entry.topic, entry.stance) for entry in entries]
    frame = pd.DataFrame(rows, columns=["id", "text", "topic", "stance"])
    return frame.take(positions.to_numpy()).reset_index(drop=True)


def _with_sides(table: pd.DataFrame, topic: pd.Series, stance: pd.Series) -> pd.DataFrame:
    if (topic != "").any():
        table["topic"] = topic
    if stance.any():
        table["stance"] = stance.astype("Int64").mask(stance == 0)
    return table
