"""Each key point's share by group, and whether a group differs from the rest beyond chance."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from kpa_ray.corpus.codebook import CORRECTED, WEIGHTED, KeyPoint
from kpa_ray.corpus.selection import NO_GROUP
from kpa_ray.study.intervals import effective_size, kish_size

LEAST_GROUP = 30
LEVEL = 0.05

_COLUMNS = [
    *("topic", "by", "group", "key_point_id", "key_point", "family", "count", "base", "share"),
    *("p_value", "difference", "too_small", "base_name"),
]
_SUMS = ["count_weights", "count_squares", "base_weights", "base_squares"]


def compare(
    by_group: Sequence[tuple[str, pd.DataFrame]],
    figures: pd.DataFrame,
    key_points: Sequence[KeyPoint],
) -> pd.DataFrame:
    """Fisher's exact test of each group against the rest, with Holm's correction over all.

    `by_group` has each column's title with the counts of its groups. With weights, the test is of
    the unweighted counts that would give the same shares as precisely.
    """
    if not by_group or not key_points:
        return pd.DataFrame(columns=_COLUMNS)
    from scipy.stats import hypergeom  # slow to import

    table = _rows(by_group, figures, key_points)
    if "base_weights" not in table:
        table[_SUMS] = table[["count", "count", "base", "base"]].to_numpy()
    lines = table.groupby(["column", "at", "family"])
    own, rest = table[_SUMS], lines[_SUMS].transform("sum") - table[_SUMS]
    (count, base), (rest_count, rest_base) = _effective(own), _effective(rest.clip(lower=0))
    is_small, is_alone = (
        ~(kish_size(sums["base_weights"], sums["base_squares"]) > LEAST_GROUP - 1e-6)
        for sums in (own, rest)
    )
    is_tested = ~is_small & ~is_alone
    chance = hypergeom(base + rest_base, count + rest_count, base)
    tails = np.minimum(chance.cdf(count), chance.sf(count - 1))
    # Of two groups, each one's test is the other's too.
    tests = lines.ngroup() * len(table) + lines.cumcount() * (lines["base"].transform("size") > 2)
    p_values = pd.Series(np.minimum(1, 2 * tails))[is_tested]
    table["p_value"] = tests.map(_holm(p_values.groupby(tests).first())).where(is_tested)
    direction = np.where(count * rest_base > rest_count * base, "higher", "lower")
    table["difference"] = np.where(table["p_value"] < LEVEL, direction, "")
    table["too_small"] = is_small
    return table[[*_COLUMNS, *(name for name in (*WEIGHTED, *CORRECTED) if name in table)]]


def _rows(
    by_group: Sequence[tuple[str, pd.DataFrame]],
    figures: pd.DataFrame,
    key_points: Sequence[KeyPoint],
) -> pd.DataFrame:
    """In the order of the report. A parent is compared with its family, and then alone."""
    tables = []
    shown = figures[["topic", "is_parent"]].set_axis(["section", "is_parent"], axis=1)
    for column, (title, counts) in enumerate(by_group):
        own = counts.rename(columns={"key_point": "at"}).assign(column=column, by=title)
        own = own.join(shown.assign(rank=range(len(shown))), on="at")
        wholes = {n.removeprefix("family_"): own[n] for n in own.filter(regex="^family_").columns}
        tables += [own.assign(**wholes, family=True)[own["is_parent"]], own.assign(family=False)]
    table = pd.concat(tables)
    table = table.assign(alone=~table["family"], order=table["group"].map(_natural))
    table = table.sort_values(["section", "column", "rank", "alone", "order"], ignore_index=True)
    points = [key_points[at] for at in table["at"]]
    return table.assign(
        topic=[point.topic for point in points],
        key_point_id=[point.id for point in points],
        key_point=[point.text for point in points],
    )


def _effective(sums: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    share = (sums["count_weights"] / sums["base_weights"]).clip(upper=1)
    size = np.nan_to_num(effective_size(share, *(sums[name] for name in _SUMS[1:]))).round()
    return np.nan_to_num(share * size).round().astype(int), size.astype(int)


def _holm(p_values: pd.Series) -> pd.Series:
    ranked = p_values.sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)


def _natural(group: str) -> tuple[bool, str]:
    """District 2 comes before District 10, and blanks last."""
    return group == NO_GROUP, re.sub(r"\d+", lambda digits: digits[0].zfill(20), group.casefold())
