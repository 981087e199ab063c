"""kpa.json: the description of a model folder."""

import hashlib
import json
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from kpa_ray.data.tables import read_file
from kpa_ray.data.text import NORMALISATION
from kpa_ray.errors import KpaError, check_format_version, invalid_fields

FILE_NAME: Final = "kpa.json"
CARD_NAME: Final = "README.md"
HEAD_FILE: Final = "head.safetensors"
FORMAT_VERSION: Final = 1
RAW_THRESHOLD: Final = 0.5

EncoderKind = Literal["bi-encoder", "cross-encoder"]
_Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
_RelativePath = Annotated[str, Field(pattern=r"^(\w[\w.-]*/)*\w[\w.-]*$")]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Base(_Part):
    """A pretrained encoder: a hub name and its commit, or a local folder and no revision."""

    name: str
    revision: str | None = None

    def without_path(self) -> "Base":
        """For a model folder, which may be published and no longer needs a local base."""
        return self if self.revision else Base(name=Path(self.name).name)


class Rivalry(_Part):
    """How key points compete for an argument. `member` tells their likeness, and the clauses."""

    member: str
    # Between these log-odds that two key points match each other, they cease to compete.
    duplicates: tuple[float, float]
    clause_weight: float = Field(ge=0)
    clause_chance: float = Field(gt=0, lt=1)

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.duplicates[0] >= self.duplicates[1]:
            raise ValueError("duplicates must go from a lower value to a higher one")
        return self


class Weights(_Part):
    """See `kpa_ray.matchers.combiner`."""

    members: dict[str, Annotated[float, Field(ge=0)]] = Field(min_length=1)
    gap: float = Field(ge=0)
    bias: float
    rivalry: Rivalry | None = None

    @model_validator(mode="after")
    def _knows_the_member(self) -> Self:
        if self.rivalry and self.rivalry.member not in self.members:
            raise ValueError("rivalry names a member that has no weight")
        return self


class Gate(_Part):
    """`member` reads the pairs whose log-odds by `screen` are above `opens_at`.

    Over the next `width`, its part in the evidence of the member it `refines` grows to `share`.
    That evidence then exceeds its own by `veto` at most.
    """

    member: str
    refines: str
    screen: Weights
    opens_at: float
    width: float = Field(gt=0)
    share: float = Field(ge=0, le=1)
    veto: float = Field(ge=0)


class Combiner(Weights):
    gate: Gate | None = None

    @model_validator(mode="after")
    def _screens_with_its_members(self) -> Self:
        if self.gate and not {self.gate.refines, *self.gate.screen.members} <= set(self.members):
            raise ValueError("the gate names a member that has no weight")
        return self


class OverlapSteps(_Part):
    """docs/models.md explains each step."""

    remove_punctuation: bool = True
    remove_stop_words: bool = True
    keep_negation: bool = False
    keep_capitalised_stop_words: bool = False
    synonyms: bool = False
    antonyms: bool = False
    stem: bool = True
    ignore_topic_words: bool = True


class Manifest(_Part):
    format_version: Literal[1] = FORMAT_VERSION
    kind: str
    normalisation: Literal["nfkc-casefold"] = NORMALISATION
    threshold: float = Field(default=RAW_THRESHOLD, ge=0, le=1)
    recipe: dict[str, Any] | None = None
    data_hash: dict[str, str] | None = None
    metrics: dict[str, Any] | None = None
    files: dict[_RelativePath, str] = {}

    def fingerprint(self) -> str:
        """Covers the weights too, through their checksums, and ignores how they came about."""
        content = self.model_dump(exclude={"recipe", "data_hash", "metrics"}, exclude_defaults=True)
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


class RandomManifest(Manifest):
    kind: Literal["random"]
    seed: int


class OverlapManifest(OverlapSteps, Manifest):
    kind: Literal["overlap"]

    def steps(self) -> OverlapSteps:
        return OverlapSteps(**self.model_dump(include=set(OverlapSteps.model_fields)))


class EncoderManifest(Manifest):
    kind: EncoderKind
    base_model: Base
    weights: Literal["lora", "full"]
    max_length: int = Field(gt=0)
    input_template: Literal["texts", "texts-and-topic"]
    # Whether the network estimates the label itself rather than its log-odds.
    regression: bool = False


class EnsembleManifest(Manifest):
    kind: Literal["ensemble"]
    members: list[_Name] = Field(min_length=1)
    combiner: Combiner
    combiner_without_topic: Combiner

    @model_validator(mode="after")
    def _weighs_every_member(self) -> Self:
        combiners = self.combiner, self.combiner_without_topic
        gated = [[each.gate.member] if each.gate else [] for each in combiners]
        if gated[0] != gated[1]:
            raise ValueError("both combiners need their gate before the same member")
        if any(sorted([*each.members, *gated[0]]) != sorted(self.members) for each in combiners):
            raise ValueError("the combiner needs one weight for each member")
        return self


AnyManifest = RandomManifest | OverlapManifest | EncoderManifest | EnsembleManifest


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
        else path.name in {*files, FILE_NAME, CARD_NAME, ".DS_Store"}
        for path in folder.iterdir()
    )


def write_manifest(manifest: Manifest, folder: Path) -> None:
    """Call this last: it records a checksum of every file in the folder."""
    # A member's files are covered by the checksum of its own manifest.
    paths = [*folder.iterdir(), *folder.glob(f"*/{FILE_NAME}")]
    files = {
        path.relative_to(folder).as_posix(): _checksum(path)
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
    for name, checksum in manifest.files.items():
        if not (folder / name).is_file():
            raise KpaError(f"{folder / name} is missing. {remedy}")
        if _checksum(folder / name) != checksum:
            raise KpaError(f"{folder / name} is damaged: its checksum has changed. {remedy}")
    return manifest


def _checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise KpaError(f"Cannot read {path}: {error.strerror}.") from error
