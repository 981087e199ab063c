"""What every report shares: the look of a chart, and the page around it."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kpa_ray.files import new_file
from kpa_ray.version import __version__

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


def write_page(path: Path, template: str, **content: Any) -> None:
    """`template` is a path within the package."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("kpa_ray", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template(template).render(version=__version__, **content)
    with new_file(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="replace")
