"""A labelled split: arguments, key points and the labels of their pairs."""

import hashlib
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from kpa_ray.data.column_names import ALIASES
from kpa_ray.data.columns import Columns, find_column, has_column, require_column
from kpa_ray.data.entries import Entry, read_entries
from kpa_ray.data.pairing import Block, Pairing, pair_up
from kpa_ray.data.tables import TableSource, Wanted, read_table
from kpa_ray.data.text import normalise
from kpa_ray.errors import KpaError, counted, quoted

logger = logging.getLogger(__name__)

Pair = tuple[int, int]

TRUSTED_MATCHED_ARGUMENTS = 100
LABELS = {
    **dict.fromkeys(["1", "1.0", "yes", "true"], True),
    **dict.fromkeys(["0", "0.0", "no", "false"], False),
    "": None,
}


@dataclass(frozen=True)
class Split:
    """`labels` is keyed by positions in the two tables. A pair that is not in it is undecided."""

    name: str
    pairing: Pairing
    labels: dict[Pair, bool]

    def label_matrix(self, block: Block) -> np.ndarray:
        """A row per argument and a column per key point: 1, 0, or NaN for undecided."""
        rows = [
            [self.labels.get((a, k), np.nan) for k in block.key_points] for a in block.arguments
        ]
        return np.array(rows, dtype=float)

    def only(self, arguments: Collection[int]) -> "Split":
        """The same split with only these arguments paired."""
        blocks = [
            replace(block, arguments=[index for index in block.arguments if index in arguments])
            for block in self.pairing.blocks
        ]
        blocks = [block for block in blocks if block.arguments]
        labels = {pair: label for pair, label in self.labels.items() if pair[0] in arguments}
        return Split(self.name, replace(self.pairing, blocks=blocks), labels)

    def lone_arguments(self) -> int:
        """How many arguments are alone in their topic and stance, where mAP is not defined."""
        sizes = Counter((entry.topic_key, entry.stance) for entry in self.pairing.arguments)
        return sum(size == 1 for size in sizes.values())

    def warn_of_weak_labels(self) -> None:
        classes = set(self.labels.values())
        one_class = f"The {self.name} labels are of one class only"
        if True not in classes:
            logger.warning("%s: with no match, strict figures are 0.", one_class)
        elif False not in classes:
            logger.warning("%s: with no 0, relaxed figures take every pair for a match.", one_class)
        if not any(entry.topic for entry in self.pairing.arguments) and (
            len({entry.topic_key for entry in self.pairing.key_points}) > 1
        ):
            logger.warning("The arguments of %s have no topic, so they count as one.", self.name)
        if lone := self.lone_arguments():
            logger.warning(
                "mAP leaves out %s of %s: it needs at least two in a topic and stance.",
                counted(lone, "argument"),
                self.name,
            )

    def warn_if_too_small(self) -> None:
        """For a split that is to choose between models."""
        matched = len({argument for (argument, _), label in self.labels.items() if label})
        if matched < TRUSTED_MATCHED_ARGUMENTS:
            logger.warning(
                "The %s split is too small to trust: it has %s with a match, and below %d chance "
                "does much to decide which model looks best. Label more texts if you can.",
                self.name,
                counted(matched, "argument"),
                TRUSTED_MATCHED_ARGUMENTS,
            )

    def digest(self) -> str:
        """A hash of the content, whichever file format held it."""
        tables = [
            [(entry.id, entry.wording, entry.topic, entry.stance) for entry in entries]
            for entries in (self.pairing.arguments, self.pairing.key_points)
        ]
        content = json.dumps([tables, sorted(self.labels.items())])
        return hashlib.sha256(content.encode()).hexdigest()


@dataclass(frozen=True)
class PairRow:
    """A value for a pair that is named by its ids: a label or a predicted score."""

    arg_id: str
    key_point_id: str
    value: str
    place: str
    topic: str = ""


class PairFinder:
    """Finds the pair that two ids name, although ids need be unique only within a topic."""

    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self.arguments = _positions_by_id(pairing.arguments)
        self.key_points = _positions_by_id(pairing.key_points)
        self._offered: dict[int, list[set[int]]] = defaultdict(list)
        for block in pairing.blocks:
            key_points = set(block.key_points)
            for argument in block.arguments:
                self._offered[argument].append(key_points)

    def is_paired(self, pair: Pair) -> bool:
        return any(pair[1] in offer for offer in self._offered.get(pair[0], []))

    def find(self, row: PairRow) -> Pair:
        """Both ids must be known."""
        pairs = [
            (a, k) for a in self.arguments[row.arg_id] for k in self.key_points[row.key_point_id]
        ]
        if len(pairs) > 1:
            pairs = [pair for pair in pairs if self._topic(pair) is not None] or pairs[:1]
        if topic := normalise(row.topic):
            pairs = [pair for pair in pairs if self._topic(pair) in (topic, "")]
        if not pairs:
            raise KpaError(
                f"{row.place}: the topic {quoted(row.topic)} has no pair of the ids "
                f"{quoted(row.arg_id)} and {quoted(row.key_point_id)}. Correct one of them."
            )
        if len(pairs) > 1:
            raise KpaError(
                f"{row.place}: the ids {quoted(row.arg_id)} and {quoted(row.key_point_id)} occur "
                "in several topics. Name one of those in a topic column, or make the ids unique."
            )
        return pairs[0]

    def _topic(self, pair: Pair) -> str | None:
        argument = self._pairing.arguments[pair[0]].topic_key
        key_point = self._pairing.key_points[pair[1]].topic_key
        return None if argument and key_point and argument != key_point else argument or key_point


def build_split(
    name: str,
    arguments: TableSource,
    key_points: TableSource,
    labels: TableSource,
    columns: Columns | None = None,
) -> Split:
    pairing = pair_up(*read_entries(arguments, key_points, columns))
    split = Split(name, pairing, _read_labels(labels, PairFinder(pairing)))
    pairing.warn_of_skipped()
    return split


def read_pair_rows(source: TableSource, value: str) -> Iterator[PairRow]:
    """The rows of a table with the columns arg_id, key_point_id, `value` and perhaps topic."""
    table = read_table(source, f"{value}s", Wanted(lambda cells: has_column(cells, [value])))
    remedy = f"It needs arg_id, key_point_id and {value}."
    positions = [
        require_column(table, [name, *(a for a in ALIASES.get(name, ()) if a != "id")], remedy)
        for name in ("arg_id", "key_point_id", value)
    ]
    topic_at = find_column(table, ["topic"])
    if not table.rows:
        raise KpaError(f"{table.source} has no rows. At least one {value} is needed.")
    for row in table.rows:
        arg_id, key_point_id, cell = (row.cells[position].strip() for position in positions)
        topic = "" if topic_at is None else row.cells[topic_at]
        yield PairRow(arg_id, key_point_id, cell, table.place(row), topic)


def _read_labels(source: TableSource, finder: PairFinder) -> dict[Pair, bool]:
    labels: dict[Pair, bool] = {}
    unpaired = []
    for row in read_pair_rows(source, "label"):
        for noun, known, name in (
            ("argument", finder.arguments, row.arg_id),
            ("key point", finder.key_points, row.key_point_id),
        ):
            if name not in known:
                raise KpaError(
                    f"{row.place} has a label for the unknown {noun} id {quoted(name)}. "
                    f"Correct the id, or add that {noun} to its table."
                )
        if row.value.casefold() not in LABELS:
            raise KpaError(
                f"{row.place} has the label {quoted(row.value)}. "
                "Use 1 for a match, 0 for no match, or leave it blank for undecided."
            )
        label, pair = LABELS[row.value.casefold()], finder.find(row)
        if label is None:
            continue
        if not finder.is_paired(pair):
            unpaired.append(row.place)
        elif labels.setdefault(pair, label) != label:
            raise KpaError(
                f"{row.place} contradicts an earlier label for {quoted(row.arg_id)} and "
                f"{quoted(row.key_point_id)}. Keep one of the two."
            )
    if unpaired:
        logger.warning(
            "Ignored %s of pairs that differ in topic or stance, or have an empty text. "
            "The first is at %s.",
            counted(len(unpaired), "label"),
            unpaired[0],
        )
    return labels


def _positions_by_id(entries: list[Entry]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for index, entry in enumerate(entries):
        positions.setdefault(entry.id, []).append(index)
    return positions
