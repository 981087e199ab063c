"""Training on Ray Train."""

from kpa_ray.learning.recipe import Recipe, load_recipe
from kpa_ray.train.driver import Trained, train

__all__ = ["Recipe", "Trained", "load_recipe", "train"]
