"""The report's charts, as SVG images. They hold none of the user's text."""

import numpy as np
import pandas as pd

from kpa_ray.evaluation import error_analysis
from kpa_ray.evaluation.results import Evaluation
from kpa_ray.report.drawing import BLUE, GREY, ORANGE, image, new_axes

_LABELS = ((1, "Match", BLUE), (0, "No match", ORANGE))
_VIEWS = (("strict", "-"), ("relaxed", "--"))


def scores_by_label(pairs: pd.DataFrame, threshold: float) -> str:
    scored = pairs.dropna(subset="score")
    edges = np.histogram_bin_edges([0, 1, *scored["score"]], bins=25)
    axes = new_axes("Score", "Share of the label's pairs")
    for label, name, colour in (*_LABELS, (-1, "Undecided", GREY)):
        scores = scored["score"][scored["label"].fillna(-1) == label]
        if len(scores):
            shares = np.histogram(scores, edges)[0] / len(scores)
            axes.stairs(
                shares, edges, color=colour, linewidth=1.6, label=f"{name} ({len(scores):,})"
            )
    axes.axvline(threshold, color="black", linestyle=":", label="Threshold")
    return image(axes)


def error_by_length(pairs: pd.DataFrame) -> str:
    axes = new_axes("Difference in length (characters)", "Mean squared error")
    bins = error_analysis.error_by_length(pairs)
    for label, name, colour in _LABELS:
        rows = bins[bins["label"] == label]
        points = rows["difference"], rows["error"], rows["spread"].fillna(0)
        axes.errorbar(*points, color=colour, marker="o", markersize=4, capsize=2, label=name)
    axes.set_ylim(bottom=0)
    return image(axes)


def precision_recall(pairs: pd.DataFrame, result: Evaluation) -> str:
    axes = new_axes("Recall", "Precision", unit_square=True)
    for undecided, (view, style) in enumerate(_VIEWS):
        curve = error_analysis.precision_recall(pairs, undecided)
        axes.step(curve["recall"], curve["precision"], style, color=BLUE, label=view.capitalize())
    recall, precision = result.recall, result.precision
    points = [recall.strict, recall.relaxed], [precision.strict, precision.relaxed]
    axes.plot(*points, "o", color="black", label="At the threshold")
    return image(axes)


def reliability(bins: pd.DataFrame) -> str:
    axes = new_axes("Mean score", "Share of matches", unit_square=True)
    axes.plot([0, 1], [0, 1], ":", color="black", label="Perfect")
    for view, style in _VIEWS:
        axes.plot(
            bins["score"],
            bins[view],
            f"o{style}",
            color=BLUE,
            markersize=4,
            label=view.capitalize(),
        )
    return image(axes)
