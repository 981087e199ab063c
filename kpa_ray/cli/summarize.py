"""kpa-ray summarize"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from kpa_ray.cli import counts, options, terminal
from kpa_ray.errors import counted

if TYPE_CHECKING:
    from kpa_ray.corpus.columns import Columns


@options.with_column_flags
def summarize(
    arguments: Annotated[Path, Argument(help="A table of answers.")],
    *,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the report and its tables.")],
    key_points: Annotated[
        Path | None,
        Option(metavar="FILE", help="Key points or a codebook. Without it, they are discovered."),
    ] = None,
    discover: Annotated[
        str | None,
        Option(
            metavar="N|auto",
            help="How many key points to discover for each topic and stance, besides given ones.",
        ),
    ] = None,
    topic: options.Topic = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Compare this column's groups. May be repeated."),
    ] = None,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN=VALUE", help="Use only such rows; != leaves them out. May be repeated."
        ),
    ] = None,
    respondent: Annotated[
        str | None, Option(metavar="COLUMN", help="Count each person in this column once.")
    ] = None,
    model: Annotated[str, Option(metavar="M", help=options.MODEL_HELP)] = "default",
    threshold: options.Threshold = None,
    no_quotes: Annotated[
        bool, Option("--no-quotes", help="Quote no answer, beyond any discovered key points.")
    ] = False,
    overwrite: options.Overwrite = False,
    argument_column: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column of answers. Repeat it for several questions."),
    ] = None,
    columns: "Columns",
) -> None:
    """Find the points that answers make, count them, and write a report."""
    from kpa_ray.api.summarize import summarize
    from kpa_ray.study.folder import REPORT

    number: Any = int(discover) if discover and discover.isdecimal() else discover
    with terminal.ProgressBar("Reading", "percent") as bar:
        result = summarize(
            arguments,
            key_points,
            model,
            out=out,
            topic=topic,
            columns=columns,
            questions=argument_column or (),
            where=where or (),
            by=by or (),
            respondent=respondent,
            discover=number,
            threshold=threshold,
            quotes=not no_quotes,
            overwrite=overwrite,
            on_progress=bar.stage,
        )
    counts.show_counts(result.key_points)
    filtered = f", {result.rows_filtered_out:,} left out by --where" if where else ""
    terminal.say(
        f"{counted(result.rows_read, 'row')} read{filtered}. {counted(result.answers, 'answer')} "
        f"counted, of which {result.answers_matched:,} matched a key point; "
        f"{len(result.skipped):,} more were blank or placeholders."
    )
    counts.show_model(result.model.name, result.model.fingerprint, result.model.threshold)
    terminal.say(f"Report: {out / REPORT}")
