"""An encoder's files held in memory, to send to workers that may not share the driver's disk."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class PackedEncoder:
    files: Mapping[str, bytes]

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls({path.name: path.read_bytes() for path in folder.iterdir()})

    def write(self, folder: Path) -> Path:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        return folder
