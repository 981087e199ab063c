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
from kpa_ray.study.decisions import Decision

logger = logging.getLogger(__name__)

# How much of a sample has to be coded, for the rest to be of no consequence.
LEAST_CODED = 0.9
# So few at the top may have been coded for another reason.
_LEAST_DRAW = 5


@dataclass(frozen=True)
class Draw:
    kind: Literal["random", "informative"]
    # The keys of the answers, in the order in which they were drawn.
    answers: list[str]
    # For a random draw: those of all that might have been drawn.
    frame: list[str]
    # Those of `answers` that were coded already, and so were not handed out.
    done: list[str]
    # How many decisions the study had then.
    after: int


@dataclass(frozen=True)
class Sample:
    """For each answer of a topic: whether it is in the random check, and its stratum.

    The answers of a stratum had the same chance of being drawn. A new wave makes a new one.
    """

    is_checked: np.ndarray
    strata: np.ndarray


def draw_at_random(
    answers: Sequence[Answer],
    size: int,
    sample: Container[str],
    drawn: Container[str],
    done: Container[str],
    seed: int,
) -> list[Answer]:
    """In order, up to the one that makes `size` answers to code. A person's stay together.

    None is of the `sample` so far, and those that were `drawn` before come last. Those that are
    `done` stay in, or the sample would lack their kind. An answer's rank is the same in every
    draw, so a new wave first catches up with the earlier ones.
    """
    units: dict[str, list[Answer]] = {}
    for answer in answers:
        if answer.key not in sample:
            units.setdefault(answer.unit, []).append(answer)

    def rank(unit: str) -> tuple[bool, bytes]:
        return units[unit][0].key in drawn, hashlib.sha256(f"{seed} {unit}".encode()).digest()

    found: list[Answer] = []
    for unit in sorted(units, key=rank):
        if size > 0:
            found += units[unit]
            size -= sum(answer.key not in done for answer in units[unit])
    return found


def sample_of(
    answers: Sequence[Answer], draws: Sequence[Draw], decisions: Sequence[Decision]
) -> Sample:
    """Of a draw that is partly coded, the top part is a random sample still."""
    rows = {answer.key: row for row, answer in enumerate(answers)}
    is_checked, strata = np.zeros(len(answers), bool), np.zeros(len(answers), int)
    left_out: list[int] = []
    for draw in (draw for draw in draws if draw.kind == "random"):
        coded = {each.answer for each in decisions[draw.after :] if each.is_whole}
        keys, done = [key for key in draw.answers if key in rows], set(draw.done)
        own = np.array([rows[key] for key in keys], dtype=int)
        is_handed = np.array([key not in done for key in keys], dtype=bool)
        is_coded = is_handed & np.array([key in coded for key in keys], dtype=bool)
        may_end = is_coded & (np.cumsum(is_coded) >= LEAST_CODED * np.cumsum(is_handed))
        end = max(np.flatnonzero(may_end), default=-1) + 1
        if 2 * is_coded.sum() > is_handed.sum():
            left_out += own[end:][is_coded[end:]].tolist()
        if is_coded[:end].sum() >= min(is_handed.sum(), _LEAST_DRAW) > 0:
            is_checked[own[:end][(is_coded | ~is_handed)[:end]]] = True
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
