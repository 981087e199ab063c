"""Downloading ArgKP-2021, IBM's data for the 2021 shared task (CDLA-Sharing-1.0)."""

import logging
import os
from collections.abc import Iterable
from pathlib import Path

import pooch

from kpa_ray.corpus.labels.datasets import SPLITS, TABLES
from kpa_ray.errors import KpaError, quoted

logger = logging.getLogger(__name__)

REPOSITORY = "IBM/KPA_2021_shared_task"
COMMIT = "2f5e2d5ad5a387fe731da2f00b423ce1d845c5d2"
SHA256 = {
    "arguments_dev.csv": "e06b763c41606c3290ddfa414109b3d3d47331ddd322ff5e4dfa0079ec9afb1c",
    "arguments_test.csv": "0e24e1733b15647d7e967970b8c887bcf6e17cd95e1bb80f65164b543ddaa573",
    "arguments_train.csv": "aa7eaa6b399bdc1b2b679e23185591c5bd59264234b1cba87a3c1df534db6235",
    "key_points_dev.csv": "328beb1551afa445518ff97c6e6706249e470571dcdc81b72713e5c05a6ff73c",
    "key_points_test.csv": "1d3d1fe6ad5a53b03727192371ac14709390d9b2f14047822371bdbc3dde4972",
    "key_points_train.csv": "dc9625378749b8e0f85ba9d5babec7823fa4d8c6a9da5906b42f3401c7feaf60",
    "labels_dev.csv": "d321711a07ca449bd1fe438fcfc55bfa478d2fdf7e8b74bd7a7394f17aff7fc4",
    "labels_test.csv": "6477cf10eeb7e60c315e46b28246df946df33101b98dac90fbb49e6ce0dceec3",
    "labels_train.csv": "e6d866cdd426f63e143e4e9aea1d33d5c3eb9f06777fc29508cf54e1810319ab",
}

CREDIT = (
    "the train split of ArgKP-2021 (IBM; labelled by crowd workers; Bar-Haim et al. 2020, "
    "Friedman et al. 2021; CDLA-Sharing-1.0)"
)
_BY_HAND = (
    f"Get the CSV files in kpm_data/ and test_data/ from https://github.com/{REPOSITORY}/tree/"
    f"{COMMIT}, put them in one folder, and pass it as --data."
)


def fetch(splits: Iterable[str] = SPLITS) -> Path:
    """The cache folder with these splits. Files that are missing or damaged are downloaded."""
    cache = os.environ.get("KPA_RAY_CACHE") or pooch.os_cache("kpa-ray")
    folder = Path(cache) / "argkp2021"
    origin = os.environ.get("KPA_RAY_ARGKP_URL") or (
        f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}"
    )
    for split in splits:
        if split not in SPLITS:
            raise KpaError(
                f"ArgKP-2021 has no split {quoted(split)}. "
                "Choose train, dev or test, or pass your own tables as --data."
            )
        remote = f"{origin.rstrip('/')}/{'test_data' if split == 'test' else 'kpm_data'}"
        for table in TABLES:
            _fetch_file(remote, f"{table}_{split}.csv", folder)
    return folder


def is_in(folder: Path) -> bool:
    """Whether the train split in this folder is that of ArgKP-2021, unchanged."""
    paths = [folder / f"{table}_train.csv" for table in TABLES]
    return all(path.is_file() and pooch.file_hash(path) == SHA256[path.name] for path in paths)


def _fetch_file(remote: str, name: str, folder: Path) -> None:
    url = f"{remote}/{name}"

    def download(url: str, output_file: str, _: object) -> None:
        logger.info("Downloading %s", url)
        try:
            pooch.HTTPDownloader(timeout=30)(url, output_file, None)
        except OSError as error:
            raise KpaError(
                f"Cannot download ArgKP-2021 from {url} ({type(error).__name__}). {_BY_HAND}"
            ) from error

    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.retrieve(url, f"sha256:{SHA256[name]}", name, folder, downloader=download)
    except ValueError as error:
        raise KpaError(f"{url} has the wrong checksum and was not kept. {_BY_HAND}") from error
    except OSError as error:
        raise KpaError(
            f"Cannot write to {folder}: {error.strerror or error}. "
            "Set KPA_RAY_CACHE to a folder that you can write to."
        ) from error
