"""Scores over HTTP, with Ray Serve."""

from kpa_ray.serve.application import build
from kpa_ray.serve.driver import Service, serve
from kpa_ray.serve.settings import Limits, Settings

__all__ = ["Limits", "Service", "Settings", "build", "serve"]
