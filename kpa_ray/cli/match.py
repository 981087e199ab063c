"""kpa-ray match"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kpa_ray.cli import counts, options, terminal
from kpa_ray.errors import counted

if TYPE_CHECKING:
    from kpa_ray.corpus.columns import Columns


@options.with_column_flags
def match(
    arguments: Annotated[Path, Argument(help="A table of opinions.")],
    key_points: Annotated[Path, Argument(help="A table of key points.")],
    model: Annotated[str, Option(metavar="M", help=options.MODEL_HELP)] = "default",
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write every pair's score: a table (.csv .tsv .xlsx .parquet .jsonl), or the "
            "shared task's JSON (.json .p).",
        ),
    ] = None,
    topic: options.Topic = None,
    sentences: options.Sentences = False,
    threshold: options.Threshold = None,
    members: Annotated[
        bool,
        Option("--members", help="Show each ensemble member's own score, and write it to --out."),
    ] = False,
    exhaustive: options.Exhaustive = False,
    *,
    columns: "Columns",
) -> None:
    """Score arguments against key points, and count the matches."""
    from kpa_ray.api.match import match

    with terminal.ProgressBar("Scoring", "pairs") as bar:
        result = match(
            arguments,
            key_points,
            model,
            topic=topic,
            columns=columns,
            sentences=sentences,
            threshold=threshold,
            out=out,
            members=members,
            exhaustive=exhaustive,
            on_progress=bar.update,
        )
    used = result.model
    counts.show_result(result, used.name, used.fingerprint, used.threshold)
    if out:
        terminal.note(f"Wrote {counted(len(result.pairs), 'pair')} to {out}.")
