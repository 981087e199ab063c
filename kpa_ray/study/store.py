"""study.sqlite: all of a study that could not be made again. docs/studies.md has the format."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Final

from pydantic import BaseModel

from kpa_ray.corpus.codebook import KeyPoint
from kpa_ray.corpus.selection import Selection
from kpa_ray.corpus.survey import Roles, Survey
from kpa_ray.corpus.text.contacts import mask
from kpa_ray.errors import KpaError, check_format_version, first_line
from kpa_ray.io.rows import Nested, Row
from kpa_ray.io.tables import Table
from kpa_ray.study.model_record import ModelRecord

FORMAT_VERSION: Final = 1

_TABLES = (
    "settings (name TEXT PRIMARY KEY, json TEXT NOT NULL)",
    "columns (position INTEGER PRIMARY KEY, name TEXT NOT NULL, wording TEXT NOT NULL)",
    "waves (wave INTEGER PRIMARY KEY, source TEXT NOT NULL, unit TEXT NOT NULL)",
    "rows (wave INTEGER, number INTEGER, cells TEXT NOT NULL, PRIMARY KEY (wave, number))",
    "key_points (position INTEGER PRIMARY KEY, id TEXT, text TEXT, topic TEXT, stance INTEGER, "
    "place TEXT, description TEXT, parent_id TEXT, source_id TEXT, notes TEXT)",
)


class Options(BaseModel):
    """How the study was last counted. The next count starts from these."""

    model: ModelRecord
    # None for the model's own.
    threshold: float | None
    selection: Selection
    # How many of the key points were discovered.
    discovered: int
    # About the answers that were counted.
    warnings: list[str]


@dataclass(frozen=True)
class Study:
    survey: Survey
    key_points: list[KeyPoint]
    options: Options
    # The checksums that each output has if nobody has edited it.
    outputs: Mapping[str, Sequence[str]] = field(default_factory=dict)


def write_study(path: Path, study: Study | None) -> None:
    """In one transaction. None leaves a study that says it was made without quotes."""
    with _transaction(path) as database:
        for table in _TABLES:
            database.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        if study is None:
            return

        def rewrite(table: str, rows: Sequence[tuple]) -> None:
            database.execute(f"DELETE FROM {table}")
            for row in rows:
                database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

        settings = {
            "options": study.options.model_dump(),
            "roles": vars(study.survey.roles),
            "outputs": study.outputs,
        }
        rewrite("settings", [(name, json.dumps(value)) for name, value in settings.items()])
        first = study.survey.waves[0]
        rewrite("columns", [(at, name, first.question(at)) for at, name in enumerate(first.header)])
        rewrite("key_points", [(at, *_stored(point)) for at, point in enumerate(study.key_points)])
        (known,) = database.execute("SELECT count(*) FROM waves").fetchone()
        for number, wave in enumerate(study.survey.waves[known:], known + 1):
            database.execute(
                "INSERT INTO waves VALUES (?, ?, ?)", (number, file_name(wave.source), wave.unit)
            )
            rows = ((number, row.number, _cells_json(row)) for row in wave.rows)
            database.executemany("INSERT INTO rows VALUES (?, ?, ?)", rows)


def read_study(path: Path) -> Study:
    with _transaction(path) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        check_format_version(path.parent, version, FORMAT_VERSION)
        settings = {n: json.loads(text) for n, text in database.execute("SELECT * FROM settings")}
        if not settings:
            raise KpaError(
                f"{path.parent} was made with --no-quotes, so it stores no answers and cannot be "
                "counted again. Run `kpa-ray summarize` on the answers, without --no-quotes."
            )
        columns = database.execute("SELECT name, wording FROM columns ORDER BY position")
        header, wordings = map(list, zip(*columns, strict=True))
        sources = database.execute("SELECT source, unit FROM waves ORDER BY wave")
        waves = [Table(source, header, [], unit, wordings) for source, unit in sources]
        for wave, number, text in database.execute("SELECT * FROM rows ORDER BY wave, number"):
            cells = [c if isinstance(c, str) else Nested.of(None, c[0]) for c in json.loads(text)]
            waves[wave - 1].rows.append(Row(number, cells + [""] * (len(header) - len(cells))))
        key_points = [
            replace(KeyPoint(*fields), notes=tuple(map(tuple, json.loads(notes))))
            for _, *fields, notes in database.execute("SELECT * FROM key_points ORDER BY position")
        ]
        survey = Survey(Roles(**settings["roles"]), waves)
        return Study(survey, key_points, Options(**settings["options"]), settings["outputs"])


def file_name(source: str) -> str:
    """A study may be passed on, so it does not say in which folders its inputs were."""
    return mask(Path(source).name).encode(errors="replace").decode()


def _stored(point: KeyPoint) -> tuple:
    *fields, notes, _ = astuple(replace(point, place=file_name(point.place)))
    return *fields, json.dumps(notes, ensure_ascii=False)


def _cells_json(row: Row) -> str:
    cells = [[cell] if isinstance(cell, Nested) else cell for cell in row.cells]
    return json.dumps(cells, ensure_ascii=False)


@contextmanager
def _transaction(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as database, database:
            database.execute("BEGIN")
            yield database
    except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
        raise KpaError(
            f"Cannot use {path}: {first_line(error).rstrip('.')}. Check that it can be written, "
            "or copy the study again."
        ) from error
