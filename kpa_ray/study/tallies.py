"""From scores to tables: a row for each pair, and a count for each key point."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.pairing import Pairing
from kpa_ray.matchers.protocol import Scores


def scored_positions(
    pairing: Pairing, scores: Sequence[Scores], threshold: float, members: bool
) -> pd.DataFrame:
    """A row per pair, in input order, with its argument and key point as positions."""
    blocks = pairing.blocks
    frame = pd.DataFrame(
        {
            "argument": np.concatenate([np.repeat(b.arguments, len(b.key_points)) for b in blocks]),
            "key_point": np.concatenate([np.tile(b.key_points, len(b.arguments)) for b in blocks]),
            "score": np.concatenate([result.values.ravel() for result in scores]),
        }
    )
    frame["match"] = frame["score"] >= threshold
    if spans := [each.sentences.reshape(-1, 2) for each in scores if each.sentences is not None]:
        frame[["start", "end"]] = np.concatenate(spans)
    for name in scores[0].members if members else ():
        values = np.concatenate([result.members[name].ravel() for result in scores])
        frame[f"{name.replace('-', '_')}_score"] = values
    return frame.sort_values(["argument", "key_point"], ignore_index=True)


def quotes(arguments: Sequence[Entry], scored: pd.DataFrame) -> list[str]:
    """The text that earned each row its score: the argument, or one sentence of it."""
    texts = [arguments[index].text for index in scored["argument"]]
    if "start" not in scored:
        return texts
    return [text[a:b] for text, a, b in zip(texts, scored["start"], scored["end"], strict=True)]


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


def pair_table(pairing: Pairing, scored: pd.DataFrame) -> pd.DataFrame:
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
    if "start" in scored:
        table["sentence"] = quotes(pairing.arguments, scored)
    return _with_sides(
        table,
        arguments["topic"].mask(arguments["topic"] == "", key_points["topic"]),
        arguments["stance"].mask(arguments["stance"] == 0, key_points["stance"]),
    ).join(_member_scores(scored))


def count_matches(pairing: Pairing, scored: pd.DataFrame) -> pd.DataFrame:
    """For each key point: its matches, the arguments it was `offered` to, and the best of them."""
    arguments = pairing.arguments
    # Key points that came without a topic are counted within each topic of the arguments.
    has_topics = any(key_point.topic for key_point in pairing.key_points)
    keys = np.array(["" if has_topics else a.topic_key for a in arguments], dtype=object)
    counts = add_counts(
        scored.assign(topic_key=keys[scored["argument"]], count=scored["match"], offered=1)
    )
    spelling = {a.topic_key: a.topic for a in reversed(arguments)}
    return counts.drop(columns=["argument", "match", "start", "end"], errors="ignore").assign(
        topic=[spelling.get(key, "") for key in counts["topic_key"]],
        quote=quotes(arguments, counts),
    )


def add_counts(*parts: pd.DataFrame) -> pd.DataFrame:
    """Counts of successive parts of the arguments, as those of the whole."""
    counts = pd.concat(parts, ignore_index=True)
    topics = pd.factorize(counts["topic_key"])[0]
    groups = counts.groupby([topics, "key_point"])
    best = counts.loc[groups["score"].idxmax()].reset_index(drop=True)
    return best.assign(**{name: groups[name].sum().to_numpy() for name in ("count", "offered")})


def key_point_table(counts: pd.DataFrame, entries: Sequence[Entry]) -> pd.DataFrame:
    key_points, is_found = _frame(entries, counts["key_point"]), counts["count"] > 0
    table = pd.DataFrame(
        {
            "key_point_id": key_points["id"],
            "key_point": key_points["text"],
            "count": counts["count"],
            "share": counts["count"] / counts["offered"],
            "best_quote": counts["quote"].where(is_found, ""),
        }
    )
    topics = key_points["topic"] if any(entry.topic for entry in entries) else counts["topic"]
    with_sides = _with_sides(table, topics, key_points["stance"])
    return with_sides.join(_member_scores(counts).where(is_found))
