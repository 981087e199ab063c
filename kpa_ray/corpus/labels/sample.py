"""Copying out the bundled sample."""

import filecmp
import shutil
from pathlib import Path

from kpa_ray import bundled
from kpa_ray.io.folders import new_folder


def write_sample(folder: Path, overwrite: bool = False) -> None:
    with new_folder(folder, overwrite=overwrite, is_earlier_work=_is_untouched_sample) as draft:
        for source in bundled.SAMPLE.iterdir():
            shutil.copyfile(source, draft / source.name)


def _is_untouched_sample(folder: Path) -> bool:
    """Users' own data has the same layout, and often starts as a copy of the sample."""
    names = [path.name for path in folder.iterdir()]
    same, _, _ = filecmp.cmpfiles(folder, bundled.SAMPLE, names, shallow=False)
    return len(same) == len(names)
