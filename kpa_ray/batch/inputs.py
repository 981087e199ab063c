"""Finding the files that a path, a folder, a glob or a URI stands for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from kpa_ray.data.columns import Columns, wanted
from kpa_ray.data.entries import TextSource, read_texts
from kpa_ray.data.tables import Table, parse_table
from kpa_ray.errors import KpaError, listed
from kpa_ray.files import StrPath
from kpa_ray.storage import Storage, without_secrets

SUFFIXES = (".csv", ".tsv", ".jsonl", ".parquet")
OTHER_FORMS = "Save it as CSV in UTF-8, JSON Lines or Parquet, or use `kpa-ray match`."
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
_WILDCARD = re.compile(r"[*?\[]")


@dataclass(frozen=True)
class InputFile:
    place: Storage
    # For messages.
    name: str
    # Comes before a row's number, in the id of a row that has none.
    id_prefix: str = ""

    @property
    def partitions(self) -> dict[str, str]:
        """The columns that Spark and Ray write as folders, such as topic=Traffic/."""
        folders = (step.partition("=") for step in self.id_prefix.split("/")[:-1])
        return {
            unquote(name): "" if value == _NO_VALUE else unquote(value)
            for name, is_pair, value in folders
            if is_pair
        }

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.place.path).suffix.lower()


def find_files(arguments: StrPath, out: Storage, key_points: object) -> list[InputFile]:
    """In a folder, empty files and names that start with "." or "_" are passed over."""
    place, name = Storage.at(arguments, "ARGUMENTS"), without_secrets(arguments)
    offer = Storage.at(key_points, "KEY_POINTS").path if isinstance(key_points, str | Path) else ""
    for path, given in ((place.path, arguments), (offer, key_points)):
        if f"{path}/".startswith(f"{out.path}/"):
            raise KpaError(
                f"{without_secrets(str(given))} lies within --out. Choose another folder for the "
                "results."
            )
    if place.is_file():
        if InputFile(place, name).suffix not in SUFFIXES:
            raise KpaError(f"{name} is not a kind of table that batch streams. {OTHER_FORMS}")
        return [InputFile(place, name)]

    steps = place.path.split("/")
    wild = (index for index, step in enumerate(steps) if _WILDCARD.search(step))
    fixed = len(steps) if place.exists() else next(wild, len(steps))
    root, pattern = replace(place, path="/".join(steps[:fixed]) or "/"), steps[fixed:] or ["**"]
    files = []
    for entry in root.listing(recursive=len(pattern) > 1 or pattern == ["**"]):
        within = entry.path.removeprefix(root.path).lstrip("/")
        is_hidden = any(step.startswith((".", "_")) for step in within.split("/"))
        is_other = entry.path == offer or entry.path.startswith(f"{out.path}/")
        if (
            entry.is_file
            and entry.size
            and not (is_hidden or is_other)
            and _matches(within.split("/"), pattern)
        ):
            files.append(InputFile(replace(place, path=entry.path), within, f"{within}:"))
    if not files:
        problem = "has no files" if place.exists() or steps[fixed:] else "does not exist"
        raise KpaError(f"{name} {problem}. Check the path.")
    if others := sorted(file.name for file in files if file.suffix not in SUFFIXES):
        raise KpaError(
            f"{name} has files that batch cannot stream: {listed(others)}. Convert them to CSV in "
            "UTF-8, JSON Lines or Parquet, or leave them out with a glob such as 'folder/*.csv'."
        )
    return sorted(files, key=lambda file: file.name)


def read_key_points(source: TextSource, columns: Columns) -> Table:
    """Any table that `match` takes, here also from a URI."""
    if not (isinstance(source, str) and "://" in source):
        return read_texts(source, "key_point", columns)
    name, content = without_secrets(source), Storage.at(source, "KEY_POINTS").read()
    table = parse_table(Path(Path(name).name), content, wanted("key_point", columns))
    return read_texts(replace(table, source=name), "key_point", columns)


def _matches(steps: Sequence[str], pattern: Sequence[str]) -> bool:
    if not steps or not pattern:
        return not steps and not pattern
    if pattern[0] == "**":
        return any(_matches(steps[skip:], pattern[1:]) for skip in range(len(steps) + 1))
    return fnmatchcase(steps[0], pattern[0]) and _matches(steps[1:], pattern[1:])
