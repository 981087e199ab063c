"""`match`: score arguments against key points, and count the matches."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from kpa_ray.data import export
from kpa_ray.data.columns import Columns
from kpa_ray.data.entries import Entry, TextSource, read_entries
from kpa_ray.data.pairing import Pairing, pair_up
from kpa_ray.errors import KpaError
from kpa_ray.files import StrPath, check_output_file, user_path
from kpa_ray.matchers.model import Model, OnProgress, load, report_cuts, score_pairing
from kpa_ray.matchers.protocol import Scores

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Matches:
    """What `match` found.

    `pairs` has a row per pair, in input order. `key_points` has each key point's count, share and
    best quote. `skipped` has the rows of either table that were not scored, and why.
    """

    model: Model
    arguments_read: int
    arguments_scored: int
    arguments_matched: int
    arguments_cut: int
    pairs: pd.DataFrame = field(repr=False)
    key_points: pd.DataFrame = field(repr=False)
    skipped: pd.DataFrame = field(repr=False)


def match(
    arguments: TextSource,
    key_points: TextSource,
    model: StrPath | Model = "default",
    *,
    topic: str | None = None,
    columns: Columns | None = None,
    out: StrPath | None = None,
    members: bool = False,
    exhaustive: bool = False,
    on_progress: OnProgress | None = None,
) -> Matches:
    """Score each argument against the key points of its topic and stance.

    Both tables may be a DataFrame, a path or a list of strings. `topic` stands in for a missing
    topic column. `out` is a file for the pairs, in the format that its extension names.
    `members` adds a column for each ensemble member's own score; `exhaustive` is as in `load`.
    """
    if out is not None:
        out = user_path(out)
        export.check_format(out)
        if members and out.suffix.lower() in export.SHARED_TASK_SUFFIXES:
            raise KpaError(f"{out} has no room for --members. Write a table such as .csv.")
        inputs = [
            user_path(table) for table in (arguments, key_points) if isinstance(table, str | Path)
        ]
        check_output_file(out, inputs)
    pairing = pair_up(*read_entries(arguments, key_points, columns, topic))
    if out is not None:
        export.check_fits(out, pairing)
    model = load(model, exhaustive=exhaustive)
    pairing.warn_of_skipped()

    scores = score_pairing(model.matcher, pairing, on_progress)
    scored = _scored_positions(pairing, scores, model.threshold, members)
    if members and not scores[0].members:
        logger.warning("The model %s is not an ensemble, so it has no members to show.", model.name)
    result = Matches(
        model,
        arguments_read=len(pairing.arguments),
        arguments_scored=scored["argument"].nunique(),
        arguments_matched=scored.loc[scored["match"], "argument"].nunique(),
        arguments_cut=report_cuts(pairing, scores),
        pairs=_pair_table(pairing, scored),
        key_points=_key_point_table(pairing, scored),
        skipped=_skipped_table(pairing),
    )
    if out is not None:
        export.write_table(result.pairs, out)
    return result


def _scored_positions(
    pairing: Pairing, scores: Sequence[Scores], threshold: float, members: bool
) -> pd.DataFrame:
    blocks = pairing.blocks
    frame = pd.DataFrame(
        {
            "argument": np.concatenate([np.repeat(b.arguments, len(b.key_points)) for b in blocks]),
            "key_point": np.concatenate([np.tile(b.key_points, len(b.arguments)) for b in blocks]),
            "score": np.concatenate([result.values.ravel() for result in scores]),
        }
    )
    frame["match"] = frame["score"] >= threshold
    for name in scores[0].members if members else ():
        values = np.concatenate([result.members[name].ravel() for result in scores])
        frame[f"{name.replace('-', '_')}_score"] = values
    return frame.sort_values(["argument", "key_point"], ignore_index=True)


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


def _pair_table(pairing: Pairing, scored: pd.DataFrame) -> pd.DataFrame:
    arguments = _frame(pairing.arguments, scored["argument"])
    key_points = _frame(pairing.key_points, scored["key_point"])
    table = pd.DataFrame(
        {
            "arg_id": arguments["id"],
            "key_point_id": key_points["id"],
            "score": scored["score"],
            "match": scored["match"],
            "argument": arguments["text"],
            "key_point": key_points["text"],
        }
    )
    return _with_sides(
        table,
        arguments["topic"].mask(arguments["topic"] == "", key_points["topic"]),
        arguments["stance"].mask(arguments["stance"] == 0, key_points["stance"]),
    ).join(_member_scores(scored))


def _key_point_table(pairing: Pairing, scored: pd.DataFrame) -> pd.DataFrame:
    # Key points that came without a topic are counted within each topic of the arguments.
    arguments = pairing.arguments
    has_topics = any(key_point.topic for key_point in pairing.key_points)
    topics = pd.factorize(np.array(["" if has_topics else a.topic_key for a in arguments]))[0]
    by_key_point = scored.groupby([topics[scored["argument"]], "key_point"])
    best = scored.loc[by_key_point["score"].idxmax()].reset_index(drop=True)
    quotes = _frame(arguments, best["argument"])
    key_points = _frame(pairing.key_points, best["key_point"])
    table = pd.DataFrame(
        {
            "key_point_id": key_points["id"],
            "key_point": key_points["text"],
            "count": by_key_point["match"].sum().to_numpy(),
            "share": by_key_point["match"].mean().to_numpy(),
            "best_quote": quotes["text"].where(best["match"], ""),
        }
    )
    spelling = {a.topic_key: a.topic for a in reversed(arguments)}
    quoted_topics = pd.Series([spelling[arguments[index].topic_key] for index in best["argument"]])
    return _with_sides(
        table, key_points["topic"] if has_topics else quoted_topics, key_points["stance"]
    ).join(_member_scores(best).where(best["match"]))


def _skipped_table(pairing: Pairing) -> pd.DataFrame:
    rows = [
        (table, entries[index].id, entries[index].place, reason)
        for table, entries, skipped in (
            ("arguments", pairing.arguments, pairing.skipped_arguments),
            ("key_points", pairing.key_points, pairing.skipped_key_points),
        )
        for index, reason in skipped.items()
    ]
    return pd.DataFrame(rows, columns=["table", "id", "place", "reason"])
