"""A study's folder: its files, and how they are replaced without losing anybody's work."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from kpa_ray.errors import KpaError
from kpa_ray.io.files import checksum, writing
from kpa_ray.io.folders import is_litter, locked_folder, new_folder
from kpa_ray.study.store import Study, read_study, write_study

DATABASE, SCORES = "study.sqlite", "scores"
REPORT, WORKBOOK = "report.html", "summary.xlsx"
KEY_POINTS, MATCHES = "key_points.csv", "matches.csv"
_OUTPUTS = REPORT, WORKBOOK, KEY_POINTS, MATCHES
_DRAFT = ".outputs.draft"


def new_study(
    path: Path, overwrite: bool, answers: Path | None, key_points: Path | None
) -> AbstractContextManager[Path]:
    """The folder's own key points may be the input, since all that they say is written again."""
    others = filter(None, [answers, None if _is_own(key_points, path) else key_points])
    return new_folder(path, overwrite=overwrite, is_earlier_work=_is_study, inputs=list(others))


@contextmanager
def open_study(path: Path) -> Iterator[Study]:
    """No other run can change it within the block."""
    if not (path / DATABASE).is_file():
        if (path / REPORT).is_file() and (path / KEY_POINTS).is_file():
            raise KpaError(
                f"{path} is a summary without stored answers, as earlier releases wrote it. To "
                "make it a study, run this once, with the options that you gave then: "
                f"kpa-ray summarize ANSWERS --key-points {path / KEY_POINTS} --out NEW-FOLDER"
            )
        problem = f"has no {DATABASE}" if path.is_dir() else "is not a folder"
        raise KpaError(f"{path} {problem}. Give a folder that `kpa-ray summarize --out` wrote.")
    with locked_folder(path):
        yield read_study(path / DATABASE)


def check_unedited(
    path: Path, study: Study, key_points: Path | None, overwrite: bool
) -> dict[str, str]:
    """Returns the outputs' checksums, for `saving`."""
    checksums = _checksums(path)
    for name, found in checksums.items():
        is_read = name == KEY_POINTS and _is_own(key_points, path)
        if found not in study.outputs.get(name, ()) and not (is_read or overwrite):
            remedy = "Pass it as --key-points" if name == KEY_POINTS else "Move it elsewhere"
            raise KpaError(
                f"{path / name} has been edited, and a recount would replace it. {remedy} to keep "
                "the edits, or pass --overwrite to discard them."
            )
    return checksums


@contextmanager
def saving(path: Path, study: Study | None, replaced: dict[str, str]) -> Iterator[Path]:
    """Yield a folder for the outputs. Once they are whole, the study is stored and they move in.

    A run that is killed among these moves leaves outputs of both counts, so the study accepts the
    checksums of both, and the next recount brings them all up to date.
    """
    draft = path / _DRAFT
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with writing(path):
            draft.mkdir()
        yield draft
        new, old = _checksums(draft), _checksums(path)
        if old != replaced:
            raise KpaError(f"A file in {path} was saved during the recount. Run it again.")
        outputs = {name: [new[name], old.get(name, new[name])] for name in new}
        write_study(path / DATABASE, study and replace(study, outputs=outputs))
        for name in new:
            with writing(path / name):
                (draft / name).replace(path / name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _checksums(folder: Path) -> dict[str, str]:
    return {name: checksum(folder / name) for name in _OUTPUTS if (folder / name).exists()}


def _is_own(key_points: Path | None, folder: Path) -> bool:
    own = folder / KEY_POINTS
    return bool(key_points and key_points.exists() and own.exists() and key_points.samefile(own))


def _is_study(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir() if not is_litter(path.name)}
    own = {*_OUTPUTS, DATABASE, f"{DATABASE}-journal", *([SCORES] if DATABASE in names else [])}
    return names <= own and (DATABASE in names or {REPORT, WORKBOOK} <= names)
