"""Searching for a better recipe, with Ray Tune and Optuna."""

from kpa_ray.tune.driver import Tuned, tune
from kpa_ray.tune.progress import Progress, Trial

__all__ = ["Progress", "Trial", "Tuned", "tune"]
