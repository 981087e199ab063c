import pytest
import torch

from kpa_ray.matchers import hub
from kpa_ray.matchers.encoder import Settings
from kpa_ray.matchers.folder import encoder_class


@pytest.fixture(scope="session")
def make_encoder():
    def make(kind, base, lora_rank=None):
        torch.manual_seed(0)
        encoder = encoder_class(kind).from_base(
            hub.pin(str(base)), Settings(max_length=256, use_topic=True), lora_rank
        )
        # As after training: an adapter starts at zero, which would hide one that is not saved.
        with torch.no_grad():
            for weight in encoder.parameters():
                if weight.requires_grad:
                    weight += 0.02 * torch.randn_like(weight)
        return encoder

    return make
