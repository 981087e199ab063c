"""A summary's folder."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import pandas as pd

from kpa_ray.io import export
from kpa_ray.io.folders import new_folder

REPORT, WORKBOOK, KEY_POINTS, MATCHES = (
    "report.html",
    "summary.xlsx",
    "key_points.csv",
    "matches.csv",
)
# What Excel, LibreOffice, Finder and Explorer leave beside a file that they have shown.
_LITTER = "~$", ".~lock.", ".DS_Store", "Thumbs.db"


def new_summary(
    path: Path, overwrite: bool, answers: Path | None, key_points: Path | None
) -> AbstractContextManager[Path]:
    """The folder's own key points may be the input, since all that they say is written again."""
    own = path / KEY_POINTS
    is_revision = key_points and own.exists() and key_points.samefile(own)
    others = filter(None, [answers, None if is_revision else key_points])
    return new_folder(path, overwrite=overwrite, is_earlier_work=_is_summary, inputs=list(others))


def write_tables(folder: Path, sheets: Mapping[str, pd.DataFrame]) -> None:
    export.write_table(sheets["Key points"], folder / KEY_POINTS)
    export.write_table(sheets["Matches"], folder / MATCHES)
    export.write_workbook(sheets, folder / WORKBOOK)


def _is_summary(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir() if not path.name.startswith(_LITTER)}
    return {REPORT, WORKBOOK} <= names <= {REPORT, WORKBOOK, KEY_POINTS, MATCHES}
