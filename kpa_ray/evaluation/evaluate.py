"""`evaluate`: judge a model, or a file of predictions, as the shared task does."""

import logging
import os
from dataclasses import replace
from pathlib import Path

from kpa_ray.data import argkp
from kpa_ray.data.columns import Columns
from kpa_ray.data.labelled import Split, build_split, read_split
from kpa_ray.data.tables import TableSource
from kpa_ray.errors import KpaError, counted
from kpa_ray.evaluation.metrics import measure
from kpa_ray.evaluation.predictions import PredictionSource, from_scores, read_predictions
from kpa_ray.evaluation.results import Evaluation
from kpa_ray.files import StrPath
from kpa_ray.matchers.manifest import RAW_THRESHOLD
from kpa_ray.matchers.model import Model, OnProgress, load, report_cuts, score_pairing

logger = logging.getLogger(__name__)

Data = StrPath | tuple[TableSource, TableSource, TableSource]


def evaluate(
    data: Data | None = None,
    split: str = "dev",
    *,
    model: StrPath | Model | None = None,
    predictions: PredictionSource | None = None,
    columns: Columns | None = None,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """Judge a `model` or `predictions` on a labelled split; with neither, the default model.

    `data` is a folder of splits, or the three tables (arguments, key points, labels). Without
    it, ArgKP-2021 is downloaded and used.
    """
    if model is not None and predictions is not None:
        raise KpaError("Give either --model or --predictions, not both.")
    labelled = _read(data, split, columns)
    pairing = labelled.pairing
    _warn_of_weak_labels(labelled)
    if predictions is not None:
        result = measure(labelled, read_predictions(predictions, pairing), RAW_THRESHOLD)
    else:
        model = load("default" if model is None else model)
        scores = score_pairing(model.matcher, pairing, on_progress)
        result = replace(
            measure(labelled, from_scores(pairing, scores), model.threshold),
            model=model.name,
            fingerprint=model.fingerprint,
            arguments_cut=len(report_cuts(pairing, scores)),
        )
    if result.arguments_without_prediction:
        missing = counted(result.arguments_without_prediction, "argument")
        logger.warning("No prediction for %s; that counts as no match.", missing)
    return result


def _read(data: Data | None, split: str, columns: Columns | None) -> Split:
    if data is None:
        return read_split(argkp.fetch([split]), split, columns)
    if isinstance(data, str | os.PathLike):
        return read_split(Path(data), split, columns)
    if not isinstance(data, tuple | list) or len(data) != 3:
        raise KpaError("data must be a folder, or three tables: (arguments, key_points, labels).")
    return build_split(split, *data, columns)


def _warn_of_weak_labels(split: Split) -> None:
    classes = set(split.labels.values())
    if True not in classes:
        logger.warning("The labels are of one class only: with no match, strict figures are 0.")
    elif False not in classes:
        logger.warning(
            "The labels are of one class only: with no pair labelled 0, relaxed figures count "
            "every pair as a match. Read the strict ones."
        )
    if lone := split.lone_arguments():
        logger.warning(
            "Left %s out of mAP, which needs at least two arguments in a topic and stance.",
            counted(lone, "argument"),
        )
