"""What is served, and on what: all that it takes to deploy it again."""

from dataclasses import dataclass

from kpa_ray.runtime.shipping import PortableModel
from kpa_ray.serve.access import ApiKey
from kpa_ray.serve.settings import Settings
from kpa_ray.serve.sizing import Replicas, size_replicas

# One chunk is scored while the next one travels.
CHUNKS_PER_REPLICA = 2


@dataclass(frozen=True)
class ServicePlan:
    settings: Settings
    portable: PortableModel
    replicas: Replicas
    key: ApiKey | None

    @classmethod
    def shipped(cls, settings: Settings, portable: PortableModel) -> "ServicePlan":
        replicas = size_replicas(settings, portable.has_encoder)
        portable.ship()
        return cls(settings, portable, replicas, ApiKey.from_environment())

    @property
    def window(self) -> int:
        """The most chunks that one request has with the scorers at a time."""
        return CHUNKS_PER_REPLICA * self.replicas.most
