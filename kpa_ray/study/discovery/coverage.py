"""Choosing, from candidates, the key points that cover the most and do not repeat each other."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# A key point is worth listing if it adds this share of the answers, and another besides its own.
_LEAST_SHARE, _LEAST_GAIN = 0.005, 1.5
# Among very few answers, one alone is a large enough share.
_AMPLE_SHARE = 0.15
# Sentences that many candidates cover count less, or one large theme would be listed many times.
_CROWDING = 0.7
MOST_AUTOMATIC = 40
_ROUNDS_OF_SWAPS = 3


@dataclass(frozen=True)
class Candidates:
    """The first `given` columns are the user's key points; the others are candidates."""

    # How surely each sentence (a row) makes each column's point, from 0 to 1.
    cover: np.ndarray
    # How often each sentence was written.
    weights: np.ndarray
    merits: np.ndarray
    # Which columns say the same as which others.
    repeats: np.ndarray
    given: int

    @cached_property
    def _uncrowded(self) -> np.ndarray:
        return self.weights * (self.cover.sum(axis=1) + 1) ** -_CROWDING

    def worth(self, chosen: list[int], least: float) -> np.ndarray:
        """What each column would add, by its merit; 0 unless that is over `least` sentences."""
        covered = self.cover[:, chosen].max(axis=1, initial=0, keepdims=True)
        added = np.maximum(self.cover - covered, 0) * self.merits
        is_useful = (self.weights @ added > least) & ~self.repeats[chosen].any(axis=0)
        is_useful[chosen] = False
        return np.where(is_useful, self._uncrowded @ added, 0)


def choose(candidates: Candidates, number: int | None, answers: int) -> list[int]:
    """The columns of the new key points: `number` of them at most, or as many as are worth it."""
    chosen = list(range(candidates.given))
    least = 0 if number else max(_LEAST_SHARE * answers, min(_LEAST_GAIN, _AMPLE_SHARE * answers))
    while len(chosen) < candidates.given + (number or MOST_AUTOMATIC):
        # However few the answers, there is at least one key point.
        worth = candidates.worth(chosen, least if chosen else 0)
        if not worth.any():
            break
        chosen.append(int(worth.argmax()))

    # An early choice is often a broad one, which a sharper one can replace once the rest are known.
    for _ in range(_ROUNDS_OF_SWAPS):
        before = list(chosen)
        for place in range(candidates.given, len(chosen)):
            worth = candidates.worth(chosen[:place] + chosen[place + 1 :], least)
            if worth.max() > worth[chosen[place]]:
                chosen[place] = int(worth.argmax())
        if chosen == before:
            break
    return chosen[candidates.given :]
