"""Reading and writing kpa.json, and holding a folder's files to it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from kpa_ray.errors import KpaError, check_format_version, invalid_fields
from kpa_ray.io.files import checksum, read_file
from kpa_ray.io.folders import is_litter
from kpa_ray.matchers.manifest import CARD_NAME, FILE_NAME, FORMAT_VERSION, AnyManifest, Manifest


def is_model_folder(folder: Path) -> bool:
    return (folder / FILE_NAME).is_file()


def holds_only_a_model(folder: Path) -> bool:
    """Whether the folder's manifests account for everything in it, so that it may be replaced."""
    try:
        files = set(json.loads((folder / FILE_NAME).read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return False
    return all(
        f"{path.name}/{FILE_NAME}" in files and holds_only_a_model(path)
        if path.is_dir()
        else path.name in {*files, FILE_NAME, CARD_NAME} or is_litter(path.name)
        for path in folder.iterdir()
    )


def write_manifest(manifest: Manifest, folder: Path) -> None:
    """Call this last: it records a checksum of every file in the folder."""
    # A member's files are covered by the checksum of its own manifest.
    paths = [*folder.iterdir(), *folder.glob(f"*/{FILE_NAME}")]
    files = {
        path.relative_to(folder).as_posix(): checksum(path)
        for path in sorted(paths)
        if path.is_file() and path not in (folder / FILE_NAME, folder / CARD_NAME)
    }
    content = manifest.model_copy(update={"files": files}).model_dump(exclude_none=True)
    (folder / FILE_NAME).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def read_manifest(folder: Path) -> AnyManifest:
    """Read a folder's manifest, and check the folder's files against it."""
    path = folder / FILE_NAME
    remedy = "Copy the model folder again."
    try:
        content = json.loads(read_file(path))
    except (ValueError, RecursionError) as error:
        raise KpaError(f"{path} is not valid JSON: {error}. {remedy}") from None
    version = content.get("format_version") if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise KpaError(f"{path} has no format_version. {remedy}")
    check_format_version(folder, version, FORMAT_VERSION)
    adapter: TypeAdapter[AnyManifest] = TypeAdapter(
        Annotated[AnyManifest, Field(discriminator="kind")]
    )
    try:
        manifest = adapter.validate_python(content)
    except ValidationError as error:
        raise KpaError(f"{path} is invalid: {invalid_fields(error)}. {remedy}") from None
    needed = [f"{name}/{FILE_NAME}" for name in getattr(manifest, "members", ())]
    needed += [weights.name for weights in folder.glob("[!.]*.safetensors")]
    if unchecked := sorted({*needed} - {*manifest.files}):
        raise KpaError(f"{path} has no checksum for {unchecked[0]}. {remedy}")
    for name, recorded in manifest.files.items():
        if not (folder / name).is_file():
            raise KpaError(f"{folder / name} is missing. {remedy}")
        if checksum(folder / name) != recorded:
            raise KpaError(f"{folder / name} is damaged: its checksum has changed. {remedy}")
    return manifest


def model_files(folder: Path, manifest: AnyManifest) -> dict[str, bytes]:
    """All that the manifests list, by its path within the folder."""
    files = {name: (folder / name).read_bytes() for name in [FILE_NAME, *manifest.files]}
    for member in getattr(manifest, "members", ()):
        inner = model_files(folder / member, read_manifest(folder / member))
        files |= {f"{member}/{name}": content for name, content in inner.items()}
    return files


def write_model_files(files: Mapping[str, bytes], folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
