"""Recipes: every choice that training makes, built in by name or read from YAML."""

import difflib
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from kpa_ray.data.tables import read_file
from kpa_ray.errors import KpaError, invalid_fields, listed, quoted
from kpa_ray.files import StrPath, user_path
from kpa_ray.matchers.manifest import EncoderKind, OverlapSteps

Sampling = Literal["none", "oversample", "undersample"]

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.yaml"))}
# These say how to read the labels, or concern the whole run.
_SHARED_WITH_SCREEN = ("label_strategy", "soft_target", "seed", "precision", "checkpoint_steps")


class Recipe(BaseModel):
    """docs/training.md explains each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: EncoderKind
    base_model: str = Field(min_length=1)
    base_revision: str | None = None
    max_length: int = Field(default=256, ge=16)
    use_topic: bool = True
    lora_rank: int | None = Field(default=None, ge=1)
    frozen_layers: int = Field(default=0, ge=0)

    label_strategy: Literal["skip", "match", "no-match", "soft"] = "skip"
    soft_target: float = Field(default=0.3, gt=0, lt=1)
    sampling: Sampling = "none"
    synonym_swap: float = Field(default=0.0, ge=0, le=1)
    word_dropout: float = Field(default=0.0, ge=0, lt=1)
    opposite_side: bool = False
    joined_arguments: float = Field(default=0.0, ge=0, le=1)
    short_texts: float = Field(default=0.0, ge=0, le=1)
    off_topic: float = Field(default=0.0, ge=0, le=1)
    topic_dropout: float = Field(default=0.25, ge=0, lt=1)
    loss: Literal["bce", "mse"] = "bce"
    listwise_weight: float = Field(default=0.0, ge=0)

    epochs: int = Field(default=1, ge=1)
    batch_size: int = Field(default=32, ge=1)
    learning_rate: float = Field(default=2e-5, gt=0)
    warmup: float = Field(default=0.06, ge=0, le=1)
    weight_decay: float = Field(default=0.0, ge=0)
    dropout: float | None = Field(default=None, ge=0, lt=1)
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    seed: int = Field(default=0, ge=0, lt=2**32)
    checkpoint_steps: int = Field(default=200, ge=1)

    overlap: bool = True
    overlap_steps: OverlapSteps = OverlapSteps()
    calibrate: bool = True

    screen: "Recipe | None" = None
    pairs_per_argument: float = Field(default=1.4, gt=0)
    hard_negatives: int = Field(default=2, ge=1)

    @property
    def trains_on_single_pairs(self) -> bool:
        """Otherwise an example is an argument with its key points."""
        return self.kind == "cross-encoder" and not self.listwise_weight and not self.screen

    @property
    def stages(self) -> "list[Recipe]":
        """A recipe for each encoder, in the order of training."""
        return [self.screen, self] if self.screen else [self]

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.loss == "mse" and self.kind != "cross-encoder":
            raise ValueError("loss: mse is for a cross-encoder; set it to bce")
        if self.listwise_weight and self.loss == "mse":
            raise ValueError("listwise_weight needs loss: bce; or set it to 0")
        if self.overlap and not self.calibrate:
            raise ValueError("joining with overlap needs calibrate: true; or set overlap: false")
        if self.screen and (self.kind, self.screen.kind) != ("cross-encoder", "bi-encoder"):
            raise ValueError("a screen is a bi-encoder, and only a cross-encoder can have one")
        if self.screen and not (self.calibrate and self.screen.calibrate):
            raise ValueError("a screen needs calibrate: true, to place its gate")
        return self


def load_recipe(source: StrPath | Recipe) -> Recipe:
    """A built-in recipe by name, or a YAML file, which may start from one with `extends: NAME`."""
    if isinstance(source, Recipe):
        return source
    path = BUILT_IN.get(source if isinstance(source, str) else "") or user_path(source)
    if not path.is_file():
        raise KpaError(
            f"Unknown recipe {quoted(str(source), 200)}. Use {listed(BUILT_IN, 9)}, or a YAML file."
        )
    try:
        return Recipe.model_validate(_resolve(_read_fields(path), {}, path))
    except ValidationError as error:
        raise KpaError(f"{path} is not a valid recipe: {invalid_fields(error)}.") from None


def _resolve(fields: dict[Any, Any], inherited: dict[str, Any], path: Path) -> dict[str, Any]:
    """Lay the fields over what they inherit. Those of a screen are laid over that one's screen."""
    fields = dict(fields)
    if (parent := fields.pop("extends", None)) is not None:
        if str(parent) not in BUILT_IN:
            raise KpaError(f"{path} extends {quoted(str(parent))}. Use {listed(BUILT_IN, 9)}.")
        inherited = load_recipe(parent).model_dump()
    for name in fields:
        if name not in Recipe.model_fields:
            close = difflib.get_close_matches(str(name), Recipe.model_fields, n=1)
            hint = (
                f"Did you mean {close[0]}?" if close else f"Use {listed(Recipe.model_fields, 99)}."
            )
            raise KpaError(f"{path} has the unknown field {quoted(str(name))}. {hint}")
    # A revision belongs to one base model.
    if fields.get("base_model", inherited.get("base_model")) != inherited.get("base_model"):
        inherited = inherited | {"base_revision": None}
    screen = fields.get("screen", {} if inherited.get("screen") else None)
    screen = {"extends": screen} if isinstance(screen, str) else screen
    if isinstance(screen, dict):
        if screen.get("screen") is not None:
            raise KpaError(f"{path} gives its screen a screen. Remove the inner one.")
        shared = {name: fields[name] for name in _SHARED_WITH_SCREEN if name in fields}
        fields["screen"] = _resolve(shared | screen, inherited.get("screen") or {}, path)
    return inherited | fields


def _read_fields(path: Path) -> dict[Any, Any]:
    data = read_file(path)
    try:
        fields = yaml.safe_load(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise KpaError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):
        raise KpaError(f"{path} must hold fields and their values, such as `epochs: 2`.")
    mapping: Any = yaml.compose(data, yaml.SafeLoader)
    for part in [mapping, *(node for _, node in mapping.value if node.id == "mapping")]:
        names = [key.value for key, _ in part.value]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise KpaError(f"{path} sets {listed(sorted(repeated))} twice. Keep one of the values.")
    return fields
