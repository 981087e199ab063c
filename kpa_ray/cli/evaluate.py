"""kpa-ray evaluate"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, echo

from kpa_ray.cli import options, terminal
from kpa_ray.errors import counted
from kpa_ray.evaluation.results import METRIC_TITLES, VIEWS, Evaluation, Figures

if TYPE_CHECKING:
    from kpa_ray.corpus.columns import Columns


@options.with_column_flags
def evaluate(
    data: options.Data = None,
    split: Annotated[str, Option(metavar="S", help="The split to judge on.")] = "dev",
    model: Annotated[str | None, Option(metavar="M", help=options.MODEL_HELP)] = None,
    predictions: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Scores to judge instead of a model: the shared task's JSON, or a table with "
            "arg_id, key_point_id and score.",
        ),
    ] = None,
    as_json: options.Json = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an error analysis as one HTML page.")
    ] = None,
    exhaustive: options.Exhaustive = False,
    sentences: options.Sentences = False,
    *,
    columns: "Columns",
) -> None:
    """Judge a model or predictions against labels, as the shared task does."""
    from kpa_ray.api.evaluate import evaluate

    with terminal.ProgressBar("Scoring", "pairs") as bar:
        result = evaluate(
            data,
            split,
            model=model,
            predictions=predictions,
            columns=columns,
            report=report,
            exhaustive=exhaustive,
            sentences=sentences,
            on_progress=bar.update,
        )
    if report:
        terminal.note(f"Wrote the report to {report}.")
    if as_json:
        echo(json.dumps(result.to_dict(), indent=2))
        return
    judged = f"Model {result.model} ({result.fingerprint})" if result.model else str(predictions)
    terminal.say(
        f"{judged} on {result.split}: {counted(result.arguments, 'argument')}, "
        f"{counted(len(result.topics), 'topic')}, threshold {result.threshold:.2f}."
    )
    _show_overall(result)
    if len(result.topics) > 1:
        _show_topics(result)


def _show_overall(result: Evaluation) -> None:
    table = terminal.new_table()
    for heading in ("", *VIEWS):
        table.add_column(heading.capitalize())
    for name, title in METRIC_TITLES.items():
        table.add_row(title, *(_figure(result, name, view, 4, interval=True) for view in VIEWS))
    terminal.say()
    terminal.results.print(table)
    terminal.say("In brackets: 95% bootstrap intervals, over the arguments of these topics.")
    if coding := result.coding:
        terminal.say(
            f"As a coder, on the labelled pairs: F1 {coding.f1:.3f}, precision "
            f"{coding.precision:.3f}, recall {coding.recall:.3f}, macro AP "
            + ("n/a" if math.isnan(coding.macro_ap) else f"{coding.macro_ap:.3f}")
            + f"; the largest shares are off by {coding.share_error:.1f} points."
        )


def _show_topics(result: Evaluation) -> None:
    table = terminal.new_table()
    table.add_column("Topic (strict)", overflow="fold")
    for heading in ("mAP", "Lead.", "Prec.", "Rec.", "F1", "Share"):
        table.add_column(heading, no_wrap=True)
    for topic, figures in result.topics.items():
        cells = (_figure(figures, name, "strict", 3, name == "map") for name in METRIC_TITLES)
        table.add_row(terminal.printable(topic, 120), *cells)
    terminal.say()
    terminal.results.print(table)


def _figure(figures: Figures, name: str, view: str, digits: int, interval: bool) -> str:
    value = getattr(getattr(figures, name), view)
    if math.isnan(value):
        return "n/a"
    low, high = getattr(figures.intervals[name], view)
    return f"{value:.{digits}f}" + (f" ({low:.2f}-{high:.2f})" if interval else "")
