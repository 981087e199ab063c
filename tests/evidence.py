"""Members' scores, written out rather than computed."""

from dataclasses import replace

import numpy as np

from kpa_ray.matchers.protocol import Scores, Structure


def scores(logits, likeness=None, clauses=()):
    """`clauses` has the shifts of the first argument's clauses."""
    logits = np.atleast_2d(np.array(logits, dtype=float))
    structure = None
    if likeness is not None:
        size = logits.shape[1]
        shifts = np.array(clauses, dtype=float).reshape(-1, size)
        owners = np.zeros(len(shifts), dtype=int)
        structure = Structure(owners, shifts, np.broadcast_to(likeness, (size, size)))
    return replace(
        Scores.from_logits(logits, np.zeros(logits.shape, np.uint8)), structure=structure
    )
