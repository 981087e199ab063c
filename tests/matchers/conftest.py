import pytest
import torch

from kpa_ray.evaluation.calibration import fit_combiner, place_gate
from kpa_ray.matchers import hub
from kpa_ray.matchers.encoder import Settings
from kpa_ray.matchers.ensemble import Ensemble
from kpa_ray.matchers.folder import encoder_class
from kpa_ray.matchers.overlap import OverlapMatcher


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


@pytest.fixture(scope="session")
def gated(make_encoder, tiny_roberta, sample_train):
    """An ensemble whose cross-encoder reads two pairs an argument in the sample's train split."""
    members = {"bi": make_encoder("bi-encoder", tiny_roberta), "overlap": OverlapMatcher()}
    scored = [member.score(sample_train.pairing.groups()) for member in members.values()]
    evidence = [dict(zip(members, row, strict=True)) for row in zip(*scored, strict=True)]
    labels = [sample_train.label_matrix(block) == 1 for block in sample_train.pairing.blocks]
    screen = fit_combiner(evidence, labels)
    combiner = screen.model_copy(update={"gate": place_gate(evidence, screen, "cross", "bi", 2)})
    members["cross"] = make_encoder("cross-encoder", tiny_roberta)
    return Ensemble(members, combiner, combiner)
