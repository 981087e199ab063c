"""Combining the members' scores into the log-odds of a match. docs/models.md gives the reasons."""

from collections.abc import Mapping

import numpy as np
from scipy.special import log_expit

from kpa_ray.matchers.manifest import Rivalry, Weights
from kpa_ray.matchers.protocol import Scores, Structure

Evidence = Mapping[str, Scores]


def combine(evidence: Evidence, weights: Weights) -> np.ndarray:
    """Each pair's log-odds: the members' weighted sum, lowered where other key points compete."""
    total = np.sum([w * evidence[name].evidence for name, w in weights.members.items()], axis=0)
    best = total.max(axis=1, keepdims=True, initial=-np.inf)
    total = total - weights.gap * (best - total) + weights.bias
    rivalry = weights.rivalry
    if rivalry is None or (structure := evidence[rivalry.member].structure) is None:
        return total
    return _against_rivals(total, structure, rivalry, weights.members[rivalry.member])


def _against_rivals(
    total: np.ndarray, structure: Structure, rivalry: Rivalry, scale: float
) -> np.ndarray:
    """Key points compete within each clause, so that a text can make a point in each."""
    low, high = rivalry.duplicates
    competes = np.clip((high - structure.likeness) / (high - low), 0, 1)
    np.fill_diagonal(competes, 0)
    clauses = total[structure.owners] + rivalry.clause_weight * scale * structure.shifts
    whole, clauses = (rows - _strongest_rival(rows, competes) for rows in (total, clauses))
    chance = np.log(rivalry.clause_chance) + log_expit(clauses)
    np.maximum.at(whole, structure.owners, chance - np.log1p(-np.exp(chance)))
    return whole


def _strongest_rival(logits: np.ndarray, competes: np.ndarray) -> np.ndarray:
    """The log-odds that each key point loses to its strongest rival, in a softmax with "none"."""
    strengths = np.logaddexp(0, logits)
    rows = np.arange(len(logits))
    found = np.zeros_like(logits)
    # Going from the strongest down, all is settled after two or three, however many there are.
    for rivals in np.argsort(-strengths, axis=1).T:
        strength = strengths[rows, rivals, None]
        if (strength <= found).all():
            break
        found = np.maximum(found, strength * competes[rivals])
    return found
