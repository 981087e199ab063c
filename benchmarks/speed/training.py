"""Steps of the recipe paper-roberta: in kpa-ray's loop, and in transformers' Trainer."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
import transformers

from kpa_ray.corpus.labels.datasets import read_split
from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.learning.batches import epoch_batches
from kpa_ray.learning.events import Event, Stepped
from kpa_ray.learning.job import TrainingJob, plan_jobs
from kpa_ray.learning.loop import Loop
from kpa_ray.learning.recipe import load_recipe
from kpa_ray.matchers.encoders import hub

_UNTIMED, _TIMED = 2, 10


class _Enough(Exception):
    pass


class _Clock:
    def __init__(self) -> None:
        self._times: list[float] = []

    def step(self) -> None:
        self._times.append(time.perf_counter())
        if len(self._times) == _UNTIMED + _TIMED:
            raise _Enough

    def seconds_a_step(self) -> float:
        return (self._times[-1] - self._times[_UNTIMED - 1]) / _TIMED


def in_loop(data: Path) -> float:
    clock = _Clock()

    def on_event(event: Event) -> None:
        if isinstance(event, Stepped):
            clock.step()

    with suppress(_Enough):
        Loop(_job(data), torch.device("cpu")).run(on_event, lambda write: None)
    return clock.seconds_a_step()


def in_trainer(data: Path) -> float:
    """With the same batches, each padded to its longest pair."""
    job, clock = _job(data), _Clock()
    recipe, base = job.recipe, hub.files_of(job.base)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    rows = [
        {**tokenizer(normalise(e.argument), normalise(e.key_points[0])), "labels": e.targets[0]}
        for batch in epoch_batches(job.data.examples, recipe, 1)[: _UNTIMED + _TIMED + 1]
        for e in batch
    ]

    class Timing(transformers.TrainerCallback):
        def on_step_end(self, *arguments: Any, **options: Any) -> None:
            clock.step()

    with tempfile.TemporaryDirectory() as folder, suppress(_Enough):
        settings = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=recipe.batch_size,
            learning_rate=recipe.learning_rate,
            train_sampling_strategy="sequential",
            disable_tqdm=True,
        )
        network = transformers.AutoModelForSequenceClassification.from_pretrained(
            base, num_labels=1
        )
        transformers.Trainer(
            network, settings, train_dataset=rows, processing_class=tokenizer, callbacks=[Timing()]
        ).train()
    return clock.seconds_a_step()


def _job(data: Path) -> TrainingJob:
    train, dev = (read_split(data, name) for name in ("train", "dev"))
    return plan_jobs(load_recipe("paper-roberta"), train, dev, "", "")[0]
