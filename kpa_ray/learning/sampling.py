"""Evening out the numbers of matching and other pairs."""

import numpy as np

from kpa_ray.learning.recipe import Sampling


def repeats(is_match: np.ndarray, sampling: Sampling, random: np.random.Generator) -> np.ndarray:
    """How often each pair is used in one epoch."""
    counts = np.ones(len(is_match), dtype=int)
    rare, common = sorted((np.flatnonzero(is_match), np.flatnonzero(~is_match)), key=len)
    if sampling == "oversample" and len(rare):
        each, extra = divmod(len(common), len(rare))
        counts[rare] = each
        counts[random.permutation(rare)[:extra]] += 1
    elif sampling == "undersample" and len(rare):
        counts[random.permutation(common)[len(rare) :]] = 0
    return counts
