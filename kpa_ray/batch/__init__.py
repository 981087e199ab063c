"""Scoring any number of arguments, with Ray Data."""

from kpa_ray.batch.dataset import score_dataset
from kpa_ray.batch.driver import Batched, batch

__all__ = ["Batched", "batch", "score_dataset"]
