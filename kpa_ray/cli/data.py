"""kpa-ray data"""

from pathlib import Path
from typing import Annotated

import typer

from kpa_ray.cli import options, terminal

app = typer.Typer(no_args_is_help=True, help="Get labelled data.", rich_markup_mode=None)


@app.command()
def fetch() -> None:
    """Download ArgKP-2021 into the cache, and print its folder."""
    from kpa_ray.data import argkp

    typer.echo(argkp.fetch())


@app.command()
def sample(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The folder to write.")],
    overwrite: options.Overwrite = False,
) -> None:
    """Write a small, model-written data set to try the commands on."""
    from kpa_ray.data.sample import write_sample

    write_sample(folder, overwrite)
    terminal.say(f"Wrote the sample to {folder}.")
