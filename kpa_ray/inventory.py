"""A list of the files that a command wrote, so that --overwrite never takes a user's own."""

import json
from dataclasses import dataclass
from pathlib import Path

from kpa_ray.files import checksum


@dataclass(frozen=True)
class Inventory:
    file_name: str

    def write(self, folder: Path, **notes: str) -> None:
        content = json.dumps({**notes, "files": self._checksums(folder)}, indent=2)
        (folder / self.file_name).write_text(content + "\n", encoding="utf-8")

    def is_untouched(self, folder: Path) -> bool:
        try:
            listed = json.loads((folder / self.file_name).read_bytes())["files"]
        except (OSError, ValueError, KeyError, TypeError):
            return False
        return listed == self._checksums(folder)

    def _checksums(self, folder: Path) -> dict[str, str]:
        return {
            path.relative_to(folder).as_posix(): checksum(path)
            for path in sorted(folder.rglob("*"))
            if path.is_file() and path.name not in (self.file_name, ".DS_Store")
        }
