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


class Recipe(BaseModel):
    """docs/training.md explains each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kind: EncoderKind
    base_model: str = Field(min_length=1)
    base_revision: str | None = None
    max_length: int = Field(default=256, ge=16)
    use_topic: bool = True
    lora_rank: int | None = Field(default=None, ge=1)

    label_strategy: Literal["skip", "match", "no-match", "soft"] = "skip"
    soft_target: float = Field(default=0.3, gt=0, lt=1)
    sampling: Sampling = "none"
    synonym_swap: float = Field(default=0.0, ge=0, le=1)
    word_dropout: float = Field(default=0.0, ge=0, lt=1)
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

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.listwise_weight and self.kind != "bi-encoder":
            raise ValueError("listwise_weight is for a bi-encoder; set it to 0")
        if self.loss == "mse" and self.kind != "cross-encoder":
            raise ValueError("loss: mse is for a cross-encoder; set it to bce")
        if self.overlap and not self.calibrate:
            raise ValueError("joining with overlap needs calibrate: true; or set overlap: false")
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
    fields = _read_fields(path)
    if (parent := fields.pop("extends", None)) is not None:
        if str(parent) not in BUILT_IN:
            raise KpaError(f"{path} extends {quoted(str(parent))}. Use {listed(BUILT_IN, 9)}.")
        inherited = load_recipe(parent).model_dump()
        # A revision belongs to one base model.
        if fields.get("base_model", inherited["base_model"]) != inherited["base_model"]:
            del inherited["base_revision"]
        fields = inherited | fields
    for name in fields:
        if name not in Recipe.model_fields:
            close = difflib.get_close_matches(str(name), Recipe.model_fields, n=1)
            hint = (
                f"Did you mean {close[0]}?" if close else f"Use {listed(Recipe.model_fields, 99)}."
            )
            raise KpaError(f"{path} has the unknown field {quoted(str(name))}. {hint}")
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        raise KpaError(f"{path} is not a valid recipe: {invalid_fields(error)}.") from None


def _read_fields(path: Path) -> dict[Any, Any]:
    data = read_file(path)
    try:
        fields = yaml.safe_load(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise KpaError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):
        raise KpaError(f"{path} must hold fields and their values, such as `epochs: 2`.")
    mapping: Any = yaml.compose(data, yaml.SafeLoader)
    names = [key.value for key, _ in mapping.value]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise KpaError(f"{path} sets {listed(sorted(repeated))} twice. Keep one of the values.")
    return fields
