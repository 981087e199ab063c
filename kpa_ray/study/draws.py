"""Answers that were set aside for coding, and which of them make a random sample."""

import hashlib
import logging
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from kpa_ray.corpus.selection import Answer
from kpa_ray.errors import counted

logger = logging.getLogger(__name__)

# How much of a sample has to be coded, for the rest to be of no consequence.
LEAST_CODED = 0.9


@dataclass(frozen=True)
class Draw:
    kind: Literal["random", "informative"]
    # The keys of the answers, in the order in which they were drawn.
    answers: list[str]
    # For a random draw: those of all that might have been drawn.
    frame: list[str]


@dataclass(frozen=True)
class Sample:
    """For each answer of a topic: whether it is in the random check, and its stratum.

    The answers of a stratum had the same chance of being drawn. A new wave makes a new one.
    """

    is_checked: np.ndarray
    strata: np.ndarray


def draw_at_random(
    answers: Sequence[Answer], size: int, draws: Sequence[Draw], coded: Container[str], seed: int
) -> list[Answer]:
    """In order, up to the one that makes `size` uncoded answers. A person's stay together.

    Those that are coded already stay in, or the sample would lack their kind. An answer's rank is
    the same in every draw, so a new wave catches up with the earlier ones first.
    """
    drawn = {key for draw in draws if draw.kind == "random" for key in draw.answers}
    units: dict[str, list[Answer]] = {}
    for answer in answers:
        if not (answer.key in drawn and answer.key in coded):
            units.setdefault(answer.unit, []).append(answer)

    def rank(unit: str) -> tuple[bool, bytes]:
        return units[unit][0].key in drawn, hashlib.sha256(f"{seed} {unit}".encode()).digest()

    found: list[Answer] = []
    for unit in sorted(units, key=rank):
        if size > 0:
            found += units[unit]
            size -= sum(answer.key not in coded for answer in units[unit])
    return found


def sample_of(answers: Sequence[Answer], draws: Sequence[Draw], coded: Container[str]) -> Sample:
    """Of a draw that is partly coded, the top part is a random sample still."""
    rows = {answer.key: row for row, answer in enumerate(answers)}
    is_checked, strata = np.zeros(len(answers), bool), np.zeros(len(answers), int)
    left_out: list[int] = []
    for draw in (draw for draw in draws if draw.kind == "random"):
        own = np.array([rows[key] for key in draw.answers if key in rows], dtype=int)
        is_coded = np.array([answers[row].key in coded for row in own], dtype=bool)
        may_end = is_coded & (np.cumsum(is_coded) >= LEAST_CODED * np.arange(1, len(own) + 1))
        end = max(np.flatnonzero(may_end), default=-1) + 1
        left_out += own[end:][is_coded[end:]].tolist() if 2 * is_coded.sum() > len(own) else []
        if end >= min(len(own), 5) > 0:
            is_checked[own[:end][is_coded[:end]]] = True
            strata *= 2
            strata[[rows[key] for key in draw.frame if key in rows]] += 1
            strata = pd.factorize(strata)[0]
    if lost := sum(not is_checked[row] for row in set(left_out)):
        logger.warning(
            "The random check leaves out %s, because too many above them in the workbook are not "
            "coded. Code those too.",
            counted(lost, "coded answer"),
        )
    return Sample(is_checked, strata)
