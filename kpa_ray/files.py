"""Outputs that appear whole or not at all."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from kpa_ray.errors import KpaError, quoted

StrPath = str | os.PathLike[str]


def user_path(path: StrPath) -> Path:
    """A path as a user typed it. One that the system rejects is refused here, once."""
    try:
        expanded = Path(path).expanduser()
        expanded.exists()
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", error)
        raise KpaError(f"{quoted(str(path))} is not a usable path: {reason}.") from error
    return expanded


def check_output_file(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work is done, a path that cannot or must not be written."""
    if path.is_dir():
        raise KpaError(f"{path} is a folder. Give the name of a file to write.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise KpaError(f"{path} is one of the inputs. Choose another name for the output.")
    _check_creatable(path)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a draft to write to, which takes the place of `path` if the block succeeds."""
    target = path.resolve()
    draft = _hidden_sibling(target, "draft")
    try:
        with writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(
    path: Path,
    *,
    overwrite: bool,
    is_earlier_work: Callable[[Path], bool],
    inputs: Iterable[Path] = (),
) -> Iterator[Path]:
    """Lock `path` and yield a draft folder, which takes its place if the block succeeds.

    Even with `overwrite`, a folder is replaced only if `is_earlier_work` recognises it.
    """
    with locked_folder(path) as target:
        check_replaceable(target, overwrite, is_earlier_work, inputs)
        # Under the lock, a draft that is already there was left by a run that was killed.
        draft = target.with_name(f".{target.name}.draft")
        shutil.rmtree(draft, ignore_errors=True)
        try:
            with writing(path):
                draft.mkdir()
            yield draft
            try:
                # Hours may have passed since the first look.
                check_replaceable(target, overwrite, is_earlier_work, inputs)
                with writing(path):
                    swap_in(draft, target)
            except KpaError as error:
                kept = draft.rename(target.with_name(f"{target.name}-{uuid.uuid4().hex[:8]}"))
                raise KpaError(f"{error} The new work is in {kept}.") from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked_folder(path: Path) -> Iterator[Path]:
    """Keep other runs from writing `path`, which need not exist yet. Yields its real place."""
    target = path.resolve()
    _check_creatable(target)
    with writing(path):
        target.parent.mkdir(parents=True, exist_ok=True)
    with _locked(target):
        yield target


def swap_in(draft: Path, target: Path) -> None:
    earlier = _hidden_sibling(target, "earlier")
    if target.exists():
        target.rename(earlier)
    try:
        draft.rename(target)
    except BaseException:
        if earlier.exists():
            earlier.rename(target)
        raise
    shutil.rmtree(earlier, ignore_errors=True)


def check_replaceable(
    path: Path, overwrite: bool, is_earlier_work: Callable[[Path], bool], inputs: Iterable[Path]
) -> None:
    if not path.exists():
        return
    if not path.is_dir():
        raise KpaError(f"{path} is a file. Give the name of a folder to write.")
    if Path.cwd().is_relative_to(path) or path.is_mount():
        raise KpaError(f"{path} is in use and cannot be replaced. Name a new folder inside it.")
    if not any(path.iterdir()):
        return
    if not is_earlier_work(path):
        raise KpaError(
            f"{path} holds files that this command did not write. Choose a new or empty folder."
        )
    if not overwrite:
        raise KpaError(f"{path} holds earlier work. Choose another folder, or pass --overwrite.")
    for other in inputs:
        if other.exists() and other.resolve().is_relative_to(path):
            raise KpaError(f"Replacing {path} would delete the input {other}. Choose another name.")


def _check_creatable(path: Path) -> None:
    parent = next(folder for folder in path.resolve().parents if folder.exists())
    if not parent.is_dir():
        raise KpaError(f"Cannot write {path}: {parent} is a file. Choose another place.")
    if not os.access(parent, os.W_OK):
        raise KpaError(f"Cannot write {path}: {parent} is read-only. Choose another place.")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with writing(path):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise KpaError(
                f"Another run is writing {path}. Wait for it, or choose another folder."
            ) from None
    try:
        yield
    finally:
        # Safe while it is held: filelock starts over if it finds that it locked a deleted file.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KpaError(f"Cannot write {path}: {error.strerror or error}.") from error


def checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise KpaError(f"Cannot read {path}: {error.strerror}.") from error


def _hidden_sibling(path: Path, purpose: str) -> Path:
    return path.with_name(f".{purpose}-{uuid.uuid4().hex[:8]}{path.suffix}")
