"""The one way to count: from scored pairs to how often each key point is made.

`pairs` is always the table of `matchers.scoring.scored_pairs`.
"""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
import pandas as pd

from kpa_ray.corpus.codebook import KeyPoint, lineages
from kpa_ray.corpus.entries import Entry

# What tells the rows of a count apart, and what adds up.
_KEYS = "topic_key", "key_point", "group"
_SUMS = "count", "family_count", "base"


class Base(StrEnum):
    """What a share is a share of. The first two differ where key points take sides."""

    SCORED = "arguments scored against the key point"
    ANSWERS = "answers to the topic"
    PEOPLE = "people who answered the topic"


def is_match(pairs: pd.DataFrame, threshold: float) -> pd.Series:
    return pairs["score"] >= threshold


def count(
    pairs: pd.DataFrame,
    arguments: Sequence[Entry],
    key_points: Sequence[KeyPoint],
    threshold: float,
    base: Base,
    *,
    as_codebook: bool = False,
    units: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
) -> pd.DataFrame:
    """A row for each key point, with its `count`, its `base`, and its best `score` and `quote`.

    Arguments with the same one of `units` count once, and with `groups` each group gets its own
    rows. With `as_codebook`, a catch-all receives what matches nothing else, and `family_count`
    includes a key point's descendants. Counts of parts of the arguments add up, in `add_counts`,
    as long as no unit is in two parts.
    """
    topics = [argument.topic_key for argument in arguments]
    # Key points that came without a topic are counted within each topic of the arguments.
    has_topics = any(key_point.topic for key_point in key_points)
    owners = pd.DataFrame(
        {
            "topic_key": pd.Categorical([""] * len(topics) if has_topics else topics),
            **({} if groups is None else {"group": pd.Categorical(list(groups))}),
            "unit": range(len(topics)) if units is None else pd.factorize(pd.Series(units))[0],
        }
    )
    keys = [key for key in _KEYS if key != "group" or groups is not None]

    def units_in(rows: pd.DataFrame) -> pd.Series:
        return rows.join(owners, on="argument").groupby(keys, sort=False)["unit"].nunique()

    if base is Base.SCORED:
        counts = units_in(pairs).to_frame("base")
    else:
        homes = pd.DataFrame({"home": pd.Series([k.topic_key for k in key_points], dtype=str)})
        sizes = owners.assign(home=topics if has_topics else "")
        sizes = sizes.groupby(
            ["home", *(key for key in keys if key != "key_point")], as_index=False
        ).agg(base=("unit", "nunique"))
        counts = homes.reset_index(names="key_point").merge(sizes).set_index(keys)[["base"]]

    found = matching_pairs(pairs, arguments, key_points, threshold, as_codebook)
    counts["count"] = units_in(found).reindex(counts.index, fill_value=0)
    if as_codebook:
        families = found.assign(key_point=found["key_point"].map(lineages(key_points).__getitem__))
        families = families.explode("key_point").astype({"key_point": int})
        counts["family_count"] = units_in(families).reindex(counts.index, fill_value=0)

    owned = pairs.join(owners.drop(columns="unit"), on="argument")
    best = owned.loc[owned.groupby(keys)["score"].idxmax()]
    spelling = {argument.topic_key: argument.topic for argument in reversed(arguments)}
    best = best.assign(quote=sentences_of(arguments, best))
    best = best.drop(columns=["argument", "start", "end"], errors="ignore")
    table = counts.reset_index().merge(best, how="left", on=keys)
    table = table.astype({key: str for key in keys if key != "key_point"})
    return add_counts(table.assign(topic=[spelling.get(key, "") for key in table["topic_key"]]))


def add_counts(*parts: pd.DataFrame) -> pd.DataFrame:
    """Counts of successive parts of the arguments, as those of the whole."""
    counts = pd.concat(parts, ignore_index=True)
    keys = [key for key in _KEYS[1:] if key in counts]
    rows = counts.groupby([pd.factorize(counts["topic_key"])[0], *keys]).ngroup()
    best = counts["score"].fillna(-1).groupby(rows).idxmax()
    sums = counts[[name for name in _SUMS if name in counts]].groupby(rows).sum()
    return counts.loc[best].reset_index(drop=True).assign(**sums)


def with_shares(counts: pd.DataFrame, base: Base) -> pd.DataFrame:
    """The last step, since shares do not add up. A share of no base is NaN."""
    shares = {
        name.replace("count", "share"): counts[name] / counts["base"]
        for name in ("count", "family_count")
        if name in counts
    }
    return counts.assign(**shares, base_name=base.value)


def matching_pairs(
    pairs: pd.DataFrame,
    arguments: Sequence[Entry],
    key_points: Sequence[KeyPoint],
    threshold: float,
    as_codebook: bool,
) -> pd.DataFrame:
    """The pairs that count, in input order. Those of a catch-all have no score and no sentence."""
    found = pairs[is_match(pairs, threshold)]
    catch_alls = [(at, k) for at, k in enumerate(key_points) if as_codebook and k.is_catch_all]
    if not catch_alls:
        return found
    rest = []
    for at in np.setdiff1d(np.arange(len(arguments)), found["argument"]).tolist():
        topic, stance = arguments[at].topic_key, arguments[at].stance
        homes = [n for n, k in catch_alls if k.topic_key == topic and k.stance * stance >= 0]
        rest += [(at, home, 0, 0) for home in homes[:1]]
    caught = pd.DataFrame(rest, columns=["argument", "key_point", "start", "end"], dtype=int)
    return pd.concat([found, caught]).sort_values(["argument", "key_point"], ignore_index=True)


def sentences_of(arguments: Sequence[Entry], pairs: pd.DataFrame) -> list[str]:
    """The text that earned each row its score: the argument, or one sentence of it."""
    texts = [arguments[index].text for index in pairs["argument"]]
    if "start" not in pairs:
        return texts
    return [text[a:b] for text, a, b in zip(texts, pairs["start"], pairs["end"], strict=True)]
