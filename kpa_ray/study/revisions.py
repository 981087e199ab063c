"""Following key points from one codebook to the next, so that their decisions stay with them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from kpa_ray.corpus.codebook import KeyPoint
from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.errors import KpaError, listed, quoted

logger = logging.getLogger(__name__)


def revise(
    current: Sequence[KeyPoint], former: Sequence[KeyPoint], given: Sequence[KeyPoint]
) -> tuple[list[KeyPoint], list[KeyPoint]]:
    """The key points that replace `current`, and all those that the study once had."""
    origins = _origins(current, former, given)
    used = {name for point in (*current, *former) for name in point.decided_as}
    own = {(given[at].topic_key, old.decided_as[0]) for at, old in origins.items()}
    named = []
    for at, point in enumerate(given):
        if old := origins.get(at):
            # A key point that comes back takes its decisions out of the one it was merged into.
            first, *merged = old.decided_as
            names = [first, *(name for name in merged if (point.topic_key, name) not in own)]
        else:
            offers = (f"{normalise(point.text)} #{number}" for number in count(1))
            names = [next(n for n in offers if n not in used and (point.topic_key, n) not in own)]
            own.add((point.topic_key, names[0]))
        named.append(replace(point, decided_as=tuple(names)))
    key_points = _merged(named, is_new=[at not in origins for at in range(len(given))])

    kept = {(point.topic_key, point.id, point.text) for point in key_points}
    gone: dict[tuple[str, str, str], KeyPoint] = {}
    for point in reversed([*former, *current, *named]):
        gone.setdefault((point.topic_key, point.id, point.text), point)
    return key_points, [point for name, point in reversed(gone.items()) if name not in kept]


def report_revision(before: Sequence[KeyPoint], now: Sequence[KeyPoint], is_decided: bool) -> None:
    homes = {name: point for point in now for name in point.decided_as}
    texts = {(name, point.text) for point in now for name in point.decided_as}
    dropped, moved = [], []
    for point in before:
        if (name := point.decided_as[0]) not in homes:
            dropped.append(quoted(point.text, 200))
        elif (name, point.text) not in texts:
            moved.append(f"{quoted(point.text)} to {quoted(homes[name].text)}")
    if dropped:
        kept = " Their decisions are kept, in case they come back." if is_decided else ""
        everything = listed(dropped, len(dropped))
        logger.warning("These key points are no longer counted: %s.%s", everything, kept)
    if moved and is_decided:
        logger.warning(
            "Decisions pass from %s. If a meaning has changed, count again with the earlier key "
            "points, and then add the new one under an id of its own.",
            listed(moved, len(moved)),
        )


def _origins(
    current: Sequence[KeyPoint], former: Sequence[KeyPoint], given: Sequence[KeyPoint]
) -> dict[int, KeyPoint]:
    """By text before id, since the ids of a plain list are only its rows' numbers."""
    has_ids = not any(point.is_numbered for point in given) or len(given) == len(current)
    # Only under its last wording does a deleted key point come back.
    last = {(point.topic_key, point.decided_as[0]): point for point in (*former, *current)}
    retired = [point for point in last.values() if point not in current]
    ways: list[tuple[Sequence[KeyPoint], Callable[[KeyPoint], object]]] = [
        (current, lambda point: (point.id, normalise(point.text))),
        (current, lambda point: (point.stance, normalise(point.text))),
        (current, lambda point: normalise(point.text)),
        (current if has_ids else (), lambda point: point.id),
        (retired, lambda point: normalise(point.text)),
    ]
    origins: dict[int, KeyPoint] = {}
    claimed = set()
    for earlier, name_of in ways:
        by_name: dict[object, list[KeyPoint]] = {}
        for old in earlier:
            by_name.setdefault(name_of(old), []).append(old)
        for at, point in enumerate(given):
            for old in by_name.get(name_of(point), []):
                claim = point.topic_key, old.decided_as[0]
                if at not in origins and claim not in claimed and _share_a_topic(old, point):
                    origins[at] = old
                    claimed.add(claim)
    return origins


def _share_a_topic(first: KeyPoint, second: KeyPoint) -> bool:
    return first.topic_key == second.topic_key or not (first.topic and second.topic)


def _merged(points: Sequence[KeyPoint], is_new: Sequence[bool]) -> list[KeyPoint]:
    positions = {(point.topic_key, point.id): at for at, point in enumerate(points)}
    homes = []
    for start in range(len(points)):
        line = [start]
        while (point := points[line[-1]]).merged_into not in ("", point.id):
            target = positions.get((point.topic_key, point.merged_into))
            if target is None or target in line:
                fault = "no key point of its topic has" if target is None else "leads in a circle"
                raise KpaError(
                    f"{point.place} is merged into the id {quoted(point.merged_into)}, which "
                    f"{fault}. Correct it, or leave it blank."
                )
            line.append(target)
        homes.append(line[-1])
    merged = []
    for at in (at for at, home in enumerate(homes) if home == at):
        point, parts = points[at], [n for n, home in enumerate(homes) if home == at != n]
        # Nobody has decided anything of a new one, so it is just the sum of its parts.
        sources = [n for n in (at, *parts) if not is_new[n]] or [at]
        names = tuple(name for n in sources for name in points[n].decided_as)
        parent = positions.get((point.topic_key, point.parent_id))
        parent_id = point.parent_id if parent is None else points[homes[parent]].id
        parent_id = "" if parts and parent_id == point.id else parent_id
        merged.append(replace(point, decided_as=names, merged_into="", parent_id=parent_id))
    return merged
