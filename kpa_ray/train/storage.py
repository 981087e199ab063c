"""Where runs keep their checkpoints: a folder or a URI that every node can reach."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow
import ray
from pyarrow.fs import FileSelector, FileSystem, FileType, LocalFileSystem, copy_files
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from kpa_ray.errors import KpaError, first_line, listed
from kpa_ray.files import user_path

_LOOK_SECONDS = 120


@dataclass(frozen=True)
class Storage:
    filesystem: FileSystem
    path: str

    @classmethod
    def open(cls, place: str) -> "Storage":
        # What follows "?", or comes before "@", may be a secret.
        with _reaching(place.partition("?")[0].rpartition("@")[2] if "://" in place else place):
            if "://" in place:
                filesystem, path = FileSystem.from_uri(place)
                storage = cls(filesystem, path.rstrip("/") or path)
            else:
                storage = cls(LocalFileSystem(), user_path(place).resolve().as_posix())
            storage.filesystem.create_dir(storage.path)
        return storage

    def __truediv__(self, name: str) -> "Storage":
        return replace(self, path=f"{self.path.rstrip('/')}/{name}")

    @property
    def local_path(self) -> Path | None:
        return Path(self.path).resolve() if isinstance(self.filesystem, LocalFileSystem) else None

    def names(self) -> list[str]:
        with _reaching(self.path):
            found = self.filesystem.get_file_info(FileSelector(self.path, allow_not_found=True))
        return [entry.base_name for entry in found]

    def exists(self) -> bool:
        with _reaching(self.path):
            return self.filesystem.get_file_info(self.path).type != FileType.NotFound

    def read(self) -> bytes:
        with _reaching(self.path), self.filesystem.open_input_stream(self.path) as file:
            return file.read()

    def upload(self, source: Path) -> None:
        with _reaching(self.path):
            self.filesystem.create_dir(self.path if source.is_dir() else self.parent)
            _copy(LocalFileSystem(), source.as_posix(), self.filesystem, self.path)

    def download(self, target: Path) -> None:
        with _reaching(self.path):
            _copy(self.filesystem, self.path, LocalFileSystem(), target.as_posix())

    @property
    def parent(self) -> str:
        return self.path.rpartition("/")[0]

    def remove(self, name: str) -> None:
        path = (self / name).path
        with suppress(OSError):
            if self.filesystem.get_file_info(path).is_file:
                self.filesystem.delete_file(path)
            else:
                self.filesystem.delete_dir(path)

    def check_shared(self) -> None:
        """Leave a file, and let every other node look for it."""
        here = ray.get_runtime_context().get_node_id()
        others = [node for node in ray.nodes() if node["Alive"] and node["NodeID"] != here]
        name = f".probe-{uuid.uuid4().hex}"
        with _reaching(self.path):
            self.filesystem.open_output_stream((self / name).path).close()
        try:
            look = ray.remote(num_cpus=0, max_retries=0)(_can_see)
            looks = [
                look.options(
                    scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
                ).remote(self / name)
                for node in others
            ]
            blind = [node for node, seen in zip(others, looks, strict=True) if _is_blind(seen)]
        finally:
            self.remove(name)
        if blind:
            raise KpaError(
                f"{self.path} is not shared: these nodes cannot see it: "
                f"{listed(node['NodeManagerAddress'] for node in blind)}. Pass --storage with a "
                "folder that is mounted on every node, or a URI such as s3://bucket/runs."
            )


def _can_see(probe: Storage) -> bool:
    try:
        # Listing the folder makes an NFS client look afresh.
        return Path(probe.path).name in replace(probe, path=probe.parent).names()
    except KpaError:
        return False


def _is_blind(answer: "ray.ObjectRef") -> bool:
    try:
        return not ray.get(answer, timeout=_LOOK_SECONDS)
    except ray.exceptions.RayError:
        return False  # a node that is leaving says nothing about the storage


def _copy(source: FileSystem, source_path: str, target: FileSystem, target_path: str) -> None:
    if not source.get_file_info(source_path).is_file:
        target.create_dir(target_path)
        for entry in source.get_file_info(FileSelector(source_path)):
            _copy(source, entry.path, target, f"{target_path}/{entry.base_name}")
        return
    # An upload appears whole by itself; a file on a disk does so only through a rename.
    draft = f"{target_path}.draft" if isinstance(target, LocalFileSystem) else target_path
    copy_files(source_path, draft, source, target)
    if draft != target_path:
        target.move(draft, target_path)


@contextmanager
def _reaching(place: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pyarrow.ArrowException) as error:
        cause = first_line(error).rstrip(".")
        raise KpaError(f"Cannot use {place} as storage: {cause}. Check --storage.") from error
