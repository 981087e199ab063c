"""Each key point's share by group, and whether a group differs from the rest beyond chance."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from kpa_ray.corpus.survey import NO_GROUP
from kpa_ray.study.prevalence import Topic

LEAST_GROUP = 30
LEVEL = 0.05

_COLUMNS = [
    *("topic", "by", "group", "key_point_id", "key_point", "family"),
    *("count", "base", "rest_count", "rest_base", "test"),
]


def compare(topics: Sequence[Topic], by: Sequence[str]) -> pd.DataFrame:
    """Fisher's exact test of each group against the rest, with Holm's correction over all."""
    rows = [row for topic in topics for at, name in enumerate(by) for row in _rows(topic, at, name)]
    table = pd.DataFrame(rows, columns=_COLUMNS)
    count, base, rest_count, rest_base = (table[name].to_numpy(int) for name in _COLUMNS[-5:-1])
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
    table.insert(_COLUMNS.index("base") + 1, "share", count / base)
    return table.drop(columns=["rest_count", "rest_base", "test"])


def _rows(topic: Topic, column: int, name: str) -> Iterator[tuple]:
    def sizes(answers: Iterable[int]) -> Counter[str]:
        units = {(topic.answers[at].groups[column], topic.answers[at].unit) for at in answers}
        return Counter(group for group, _ in units)

    bases = sizes(range(len(topic.answers)))
    for position in topic.ranked():
        entry = topic.key_points[position].entry
        for family in (True, False) if position in topic.parents else (False,):
            counts = sizes(topic.members(position, family))
            for group in sorted(bases, key=_natural):
                own = counts[group], bases[group]
                rest = counts.total() - own[0], bases.total() - own[1]
                # Of two groups, each one's test is the other's too.
                test = repr((topic.name, column, position, family, len(bases) > 2 and group))
                yield topic.name, name, group, entry.id, entry.text, family, *own, *rest, test


def _holm(p_values: pd.Series) -> pd.Series:
    ranked = p_values.sort_values()
    return (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)


def _natural(group: str) -> tuple[bool, str]:
    """District 2 comes before District 10, and blanks last."""
    return group == NO_GROUP, re.sub(r"\d+", lambda digits: digits[0].zfill(20), group.casefold())
