"""Sampling error of shares, with and without weights."""

import numpy as np
from numpy.typing import ArrayLike

# For 95%.
Z = 1.959963984540054


def wilson(share: ArrayLike, size: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval. It is NaN where the share is."""
    share, size = np.asarray(share, float), np.asarray(size, float)
    centre = share * size + Z**2 / 2
    reach = Z * np.sqrt(share * (1 - share) * size + Z**2 / 4)
    low, high = (centre - reach) / (size + Z**2), (centre + reach) / (size + Z**2)
    return np.where(share == 0, 0, low), np.where(share == 1, 1, high)


def kish_size(weights: ArrayLike, squares: ArrayLike) -> np.ndarray:
    """How many unweighted answers are worth as much, from the sums of weights and their squares."""
    with np.errstate(invalid="ignore"):
        return np.square(weights) / np.asarray(squares, float)


def effective_size(
    share: ArrayLike, own_squares: ArrayLike, weights: ArrayLike, squares: ArrayLike
) -> np.ndarray:
    """The same for one share. It is less than Kish's if the heavy weights are on one side.

    `own_squares` is the sum of the squared weights of those who make the point.
    """
    share, own, squares = (np.asarray(each, float) for each in (share, own_squares, squares))
    spread = (1 - share) ** 2 * own + share**2 * (squares - own)
    with np.errstate(invalid="ignore", divide="ignore"):
        linearised = share * (1 - share) * np.square(weights) / spread
    return np.fmin(kish_size(weights, squares), np.where(linearised > 0, linearised, np.nan))
