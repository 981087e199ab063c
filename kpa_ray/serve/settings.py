"""What can be set, on the command line or as the `args` of a Serve config."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from kpa_ray.errors import KpaError, invalid_fields, quoted


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Limits(_Part):
    """What one request may hold, and how many may wait for how long."""

    body_bytes: int = Field(10_000_000, gt=0)
    arguments: int = Field(10_000, gt=0)
    key_points: int = Field(500, gt=0)
    pairs: int = Field(500_000, gt=0, description="Arguments times key points, or listed pairs.")
    text_length: int = Field(50_000, gt=0, description="In characters.")
    queued_requests: int = Field(64, gt=0, le=10_000, description="Waiting or being scored.")
    timeout_seconds: float = Field(600, gt=0, le=86_400)

    @classmethod
    def parse(cls, assignments: list[str]) -> Self:
        """From texts such as `arguments=100`."""
        values = {}
        for assignment in assignments:
            name, equals, value = assignment.partition("=")
            name = name.strip().replace("-", "_")
            if not equals or name not in cls.model_fields:
                raise KpaError(
                    f"--limit is {quoted(assignment)}. Use NAME=VALUE, with one of "
                    f"{', '.join(cls.model_fields)}."
                )
            values[name] = value
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise KpaError(f"--limit {invalid_fields(error)}.") from None


class Settings(_Part):
    """docs/serving.md explains each. None leaves the choice to the hardware."""

    model: str = "default"
    exhaustive: bool = False
    allow_no_key: bool = False
    min_replicas: int = Field(1, ge=1)
    max_replicas: int | None = Field(None, ge=1)
    cpus_per_worker: int | None = Field(None, ge=1)
    gpus_per_worker: float | None = Field(None, ge=0, le=1)
    batch_tokens: int | None = Field(None, ge=1)
    scale_up_seconds: float = Field(10, ge=0)
    scale_down_seconds: float = Field(300, ge=0)
    limits: Limits = Limits.model_validate({})

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.max_replicas and self.max_replicas < self.min_replicas:
            raise ValueError("max_replicas is below min_replicas")
        return self

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise KpaError(f"Cannot serve with these settings: {invalid_fields(error)}.") from None
