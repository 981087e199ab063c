"""The report's charts, as SVG images. They hold none of the user's text."""

import base64
import io

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kpa_ray.evaluation.report import analysis
from kpa_ray.evaluation.results import Evaluation

_BLUE, _ORANGE, _GREY = "#0b62a4", "#c8590a", "#666666"
_LABELS = ((1, "Match", _BLUE), (0, "No match", _ORANGE))
_VIEWS = (("strict", "-"), ("relaxed", "--"))


def scores_by_label(pairs: pd.DataFrame, threshold: float) -> str:
    scored = pairs.dropna(subset="score")
    edges = np.histogram_bin_edges([0, 1, *scored["score"]], bins=25)
    axes = _axes("Score", "Share of the label's pairs")
    for label, name, colour in (*_LABELS, (-1, "Undecided", _GREY)):
        scores = scored["score"][scored["label"].fillna(-1) == label]
        if len(scores):
            shares = np.histogram(scores, edges)[0] / len(scores)
            axes.stairs(
                shares, edges, color=colour, linewidth=1.6, label=f"{name} ({len(scores):,})"
            )
    axes.axvline(threshold, color="black", linestyle=":", label="Threshold")
    return _image(axes)


def error_by_length(pairs: pd.DataFrame) -> str:
    axes = _axes("Difference in length (characters)", "Mean squared error")
    bins = analysis.error_by_length(pairs)
    for label, name, colour in _LABELS:
        rows = bins[bins["label"] == label]
        points = rows["difference"], rows["error"], rows["spread"].fillna(0)
        axes.errorbar(*points, color=colour, marker="o", markersize=4, capsize=2, label=name)
    axes.set_ylim(bottom=0)
    return _image(axes)


def precision_recall(pairs: pd.DataFrame, result: Evaluation) -> str:
    axes = _axes("Recall", "Precision", unit_square=True)
    for undecided, (view, style) in enumerate(_VIEWS):
        curve = analysis.precision_recall(pairs, undecided)
        axes.step(curve["recall"], curve["precision"], style, color=_BLUE, label=view.capitalize())
    recall, precision = result.recall, result.precision
    points = [recall.strict, recall.relaxed], [precision.strict, precision.relaxed]
    axes.plot(*points, "o", color="black", label="At the threshold")
    return _image(axes)


def reliability(bins: pd.DataFrame) -> str:
    axes = _axes("Mean score", "Share of matches", unit_square=True)
    axes.plot([0, 1], [0, 1], ":", color="black", label="Perfect")
    for view, style in _VIEWS:
        axes.plot(
            bins["score"],
            bins[view],
            f"o{style}",
            color=_BLUE,
            markersize=4,
            label=view.capitalize(),
        )
    return _image(axes)


def _axes(x_title: str, y_title: str, unit_square: bool = False) -> Axes:
    axes = Figure(figsize=(5, 3.5), layout="constrained").add_subplot(
        xlabel=x_title, ylabel=y_title
    )
    axes.spines[["top", "right"]].set_visible(False)
    if unit_square:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes


def _image(axes: Axes) -> str:
    axes.legend(frameon=False)
    drawn = io.BytesIO()
    # With a fixed salt and no date, the same input gives the same file.
    with matplotlib.rc_context({"svg.hashsalt": "kpa-ray"}):
        axes.figure.canvas.print_figure(drawn, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
