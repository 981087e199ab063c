"""kpa-ray match"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from kpa_ray.cli import options, terminal
from kpa_ray.errors import counted

if TYPE_CHECKING:
    from kpa_ray.data.columns import Columns
    from kpa_ray.matching import Matches

_SIDES = {1: "For", -1: "Against"}
_QUOTE_LENGTH = 200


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
    topic: Annotated[
        str | None,
        Option(metavar="TEXT", help="The topic or survey question, for a table without one."),
    ] = None,
    members: Annotated[
        bool,
        Option("--members", help="Show each ensemble member's own score, and write it to --out."),
    ] = False,
    exhaustive: options.Exhaustive = False,
    *,
    columns: "Columns",
) -> None:
    """Score arguments against key points, and count the matches."""
    from kpa_ray import matching

    with terminal.ProgressBar("Scoring", "pairs") as bar:
        result = matching.match(
            arguments,
            key_points,
            model,
            topic=topic,
            columns=columns,
            out=out,
            members=members,
            exhaustive=exhaustive,
            on_progress=bar.update,
        )
    _show_counts(result)
    terminal.say(
        f"{counted(result.arguments_read, 'argument')} read: {result.arguments_scored:,} scored, "
        f"{result.arguments_read - result.arguments_scored:,} skipped, "
        f"{result.arguments_cut:,} cut. {result.arguments_matched:,} matched a key point."
    )
    used = result.model
    terminal.say(f"Model {used.name} ({used.fingerprint}), threshold {used.threshold:.2f}.")
    if out:
        terminal.note(f"Wrote {counted(len(result.pairs), 'pair')} to {out}.")


def _show_counts(result: "Matches") -> None:
    sections: dict[str, list[dict]] = {}
    for row in result.key_points.to_dict("records"):
        side = _SIDES.get(row.get("stance") or 0)
        sections.setdefault(": ".join(filter(None, [side, row.get("topic")])), []).append(row)
    for title, rows in sections.items():
        table = terminal.new_table()
        table.add_column("Count", justify="right")
        table.add_column("Share", justify="right")
        table.add_column("Key point", overflow="fold")
        table.add_column("Best quote", overflow="fold")
        for row in sorted(rows, key=lambda row: -row["count"]):
            key_point, quote = (
                terminal.printable(row[name], _QUOTE_LENGTH) for name in ("key_point", "best_quote")
            )
            if quote and (scores := _member_scores(row)):
                quote += f"\n({scores})"
            table.add_row(f"{row['count']:,}", f"{row['share']:.0%}", key_point, quote)
        if title:
            terminal.say(title, "bold")
        terminal.results.print(table)
        terminal.say()


def _member_scores(row: dict) -> str:
    return ", ".join(
        name.removesuffix("_score").replace("_", "-")
        + (" skipped" if math.isnan(score) else f" {score:.2f}")
        for name, score in row.items()
        if name.endswith("_score")
    )
