"""Copying out the bundled sample."""

import filecmp
import shutil
from pathlib import Path

from kpa_ray import bundled
from kpa_ray.files import new_folder


def write_sample(folder: Path, overwrite: bool = False) -> None:
    sources = sorted(bundled.SAMPLE.iterdir())
    names = {source.name for source in sources}

    def is_sample(path: Path) -> bool:
        # Users' own data has the same layout, and must never be taken for a sample.
        if {entry.name for entry in path.iterdir()} - names or not (path / "README.md").is_file():
            return False
        return filecmp.cmp(path / "README.md", bundled.SAMPLE / "README.md", shallow=False)

    with new_folder(folder, overwrite=overwrite, is_earlier_work=is_sample) as draft:
        for source in sources:
            shutil.copyfile(source, draft / source.name)
