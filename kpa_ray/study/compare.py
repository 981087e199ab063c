"""Each key point's share by group, and whether a group differs from the rest beyond chance."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from kpa_ray.corpus.codebook import KeyPoint
from kpa_ray.corpus.selection import NO_GROUP

LEAST_GROUP = 30
LEVEL = 0.05

_COLUMNS = [
    *("topic", "by", "group", "key_point_id", "key_point", "family"),
    *("count", "base", "share", "base_name", "rest_count", "rest_base", "test"),
]


def compare(
    by_group: Sequence[tuple[str, pd.DataFrame]],
    figures: pd.DataFrame,
    key_points: Sequence[KeyPoint],
) -> pd.DataFrame:
    """Fisher's exact test of each group against the rest, with Holm's correction over all.

    `by_group` has each column's title with the counts of its groups.
    """
    rows = [
        row
        for column, (title, counts) in enumerate(by_group)
        for row in _rows(column, title, counts, figures, key_points)
    ]
    table = pd.DataFrame(
        [row[1:] for row in sorted(rows, key=lambda row: row[0])], columns=_COLUMNS
    )
    count, base, rest_count, rest_base = (
        table[["count", "base", "rest_count", "rest_base"]].to_numpy(int).T
    )
    is_small = base < LEAST_GROUP
    is_tested = ~is_small & (rest_base >= LEAST_GROUP)
    chance = hypergeom(base + rest_base, count + rest_count, base)
    tails = np.minimum(chance.cdf(count), chance.sf(count - 1))
    p_values = pd.Series(np.minimum(1, 2 * tails))[is_tested]
    corrected = _holm(p_values.groupby(table["test"]).first())
    table["p_value"] = table["test"].map(corrected).where(is_tested)
    direction = np.where(count * rest_base > rest_count * base, "higher", "lower")
    table["difference"] = np.where(table["p_value"] < LEVEL, direction, "")
    table["too_small"] = is_small
    table["base_name"] = table.pop("base_name")
    return table.drop(columns=["rest_count", "rest_base", "test"])


def _rows(
    column: int,
    title: str,
    counts: pd.DataFrame,
    figures: pd.DataFrame,
    key_points: Sequence[KeyPoint],
) -> Iterator[tuple]:
    """Each begins with the number of its topic. A parent is compared with its family and alone."""
    groups = defaultdict(list)
    for row in sorted(counts.to_dict("records"), key=lambda row: _natural(row["group"])):
        groups[row["key_point"]].append(row)
    for at, topic, is_parent in figures[["topic", "is_parent"]].itertuples():
        point, rows = key_points[at], groups[at]
        for prefix in ("family_", "") if is_parent else ("",):
            total, bases = (sum(row[name] for row in rows) for name in (f"{prefix}count", "base"))
            for row in rows:
                count, base, share = row[f"{prefix}count"], row["base"], row[f"{prefix}share"]
                # Of two groups, each one's test is the other's too.
                test = repr((column, at, prefix, len(rows) > 2 and row["group"]))
                names = point.topic, title, row["group"], point.id, point.text, bool(prefix)
                own = count, base, share, row["base_name"]
                yield topic, *names, *own, total - count, bases - base, test


def _holm(p_values: pd.Series) -> pd.Series:
    ranked = p_values.sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)


def _natural(group: str) -> tuple[bool, str]:
    """District 2 comes before District 10, and blanks last."""
    return group == NO_GROUP, re.sub(r"\d+", lambda digits: digits[0].zfill(20), group.casefold())
