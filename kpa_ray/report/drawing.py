"""The look of a chart."""

import base64
import io

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY = "#0b62a4", "#c8590a", "#666666"


def new_axes(x_title: str, y_title: str, unit_square: bool = False) -> Axes:
    axes = Figure(figsize=(5, 3.5), layout="constrained").add_subplot(
        xlabel=x_title, ylabel=y_title
    )
    axes.spines[["top", "right"]].set_visible(False)
    if unit_square:
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return axes


def image(axes: Axes) -> str:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False)
    drawn = io.BytesIO()
    # With a fixed salt and no date, the same input gives the same file.
    with matplotlib.rc_context({"svg.hashsalt": "kpa-ray"}):
        axes.figure.canvas.print_figure(drawn, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
