"""Where a run keeps its checkpoints: a folder or a URI that every node can reach."""

from contextlib import suppress
from dataclasses import dataclass

import pyarrow
from pyarrow.fs import FileSystem, LocalFileSystem

from kpa_ray.errors import KpaError, first_line
from kpa_ray.files import user_path


@dataclass(frozen=True)
class Storage:
    filesystem: FileSystem
    path: str

    @classmethod
    def open(cls, place: str) -> "Storage":
        try:
            if "://" in place:
                storage = cls(*FileSystem.from_uri(place))
            else:
                storage = cls(LocalFileSystem(), user_path(place).resolve().as_posix())
            storage.filesystem.create_dir(storage.path)
        except (OSError, pyarrow.ArrowException) as error:
            cause = first_line(error).rstrip(".")
            raise KpaError(f"Cannot write to {place}: {cause}. Check --storage.") from error
        return storage

    def remove(self, name: str) -> None:
        with suppress(OSError):
            self.filesystem.delete_dir(f"{self.path}/{name}")
