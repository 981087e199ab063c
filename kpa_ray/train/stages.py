"""A Ray Train run for each encoder of a recipe: its screen, if it has one, and then its own."""

import logging
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kpa_ray.cluster import Workers
from kpa_ray.errors import TrainingError
from kpa_ray.learning.events import OnEvent, Stage
from kpa_ray.learning.loop import Job, pinned
from kpa_ray.learning.screening import PackedScreen
from kpa_ray.train.run import run
from kpa_ray.train.storage import Storage

logger = logging.getLogger(__name__)


def run_stages(
    jobs: Sequence[Job], workers: Workers, storage: Storage, out: Path, on_event: OnEvent
) -> None:
    first, last = jobs[0], jobs[-1]
    if len(jobs) > 1:
        on_event(Stage(1, len(jobs), first.recipe.kind))
        with tempfile.TemporaryDirectory(dir=out) as folder:
            try:
                run(first, workers, storage, Path(folder), on_event)
            except TrainingError as error:
                hint = "This was the screen, whose fields go under `screen:` in the recipe."
                raise TrainingError(f"{error} {hint}") from error
            screen = PackedScreen.read(Path(folder, first.recipe.kind))
        recipe = last.recipe.model_copy(update={"screen": pinned(first.recipe, first.base)})
        last = replace(last, recipe=recipe, screen=screen)
    on_event(Stage(len(jobs), len(jobs), last.recipe.kind))
    if last.screen:
        logger.info("Its screen first picks the pairs to learn from, which can take minutes.")
    run(last, workers, storage, out, on_event)
