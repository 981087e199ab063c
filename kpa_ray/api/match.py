"""`match`: score arguments against key points, and count the matches."""

import logging
from dataclasses import dataclass, field

import pandas as pd

from kpa_ray.corpus.columns import Columns
from kpa_ray.corpus.entries import TextSource, read_entries, source_path
from kpa_ray.corpus.pairing import Pairing, pair_up
from kpa_ray.io import limits
from kpa_ray.io.files import StrPath, check_output_file, user_path
from kpa_ray.matchers.model import Model, check_threshold, load, with_threshold
from kpa_ray.matchers.scoring import OnProgress, report_cuts, score_pairing
from kpa_ray.report import pairs_file
from kpa_ray.study import tallies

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
    sentences: bool = False,
    threshold: float | None = None,
    members: bool = False,
    exhaustive: bool = False,
    on_progress: OnProgress | None = None,
) -> Matches:
    """Score each argument against the key points of its topic and stance.

    Both tables may be a DataFrame, a path or a list of strings. `topic` stands in for a missing
    topic column. `out` is a file for the pairs, in the format that its extension names.
    With `sentences`, an argument's score is that of its best sentence, and placeholders such as
    "n/a" are skipped. `threshold` replaces the model's own.
    `members` adds a column for each ensemble member's own score; `exhaustive` is as in `load`.
    """
    check_threshold(threshold)
    if out is not None:
        out = user_path(out)
        pairs_file.check_format(out, members)
        check_output_file(out, list(filter(None, map(source_path, (arguments, key_points)))))
    pairing = pair_up(
        *read_entries(arguments, key_points, columns, topic, as_survey=sentences),
        skip_placeholders=sentences,
    )
    limits.check_pairs(pairing.size)
    if out is not None:
        pairs_file.check_fits(out, pairing)
    model = with_threshold(load(model, exhaustive=exhaustive), threshold)
    pairing.warn_of_skipped()

    scores = score_pairing(model.matcher, pairing, on_progress, sentences)
    scored = tallies.scored_positions(pairing, scores, model.threshold, members)
    if members and not scores[0].members:
        logger.warning("The model %s is not an ensemble, so it has no members to show.", model.name)
    result = Matches(
        model,
        arguments_read=len(pairing.arguments),
        arguments_scored=scored["argument"].nunique(),
        arguments_matched=scored.loc[scored["match"], "argument"].nunique(),
        arguments_cut=report_cuts(pairing, scores),
        pairs=tallies.pair_table(pairing, scored),
        key_points=tallies.key_point_table(
            tallies.count_matches(pairing, scored), pairing.key_points
        ),
        skipped=_skipped_table(pairing),
    )
    if out is not None:
        pairs_file.write_pairs(result.pairs, out)
    return result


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
