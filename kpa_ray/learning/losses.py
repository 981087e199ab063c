"""The loss of a batch."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, pad

from kpa_ray.learning.examples import Example
from kpa_ray.learning.recipe import Recipe
from kpa_ray.matchers.encoders.cross_encoder import regression_output


def batch_loss(
    logits: Sequence[Tensor], share: Sequence[Example], batch: Sequence[Example], recipe: Recipe
) -> Tensor:
    """A worker's part of the batch's mean loss. The parts add up to it however uneven they are."""
    device = logits[0].device
    targets = [torch.tensor(example.targets, device=device) for example in share]
    pairs = sum(len(example.targets) for example in batch)
    pairwise = _squared_error if recipe.loss == "mse" else _cross_entropy
    loss = pairwise(torch.cat(list(logits)), torch.cat(targets)) / pairs
    if recipe.listwise_weight:
        listwise = torch.stack([_listwise(*row) for row in zip(logits, targets, strict=True)])
        loss = loss + recipe.listwise_weight * listwise.sum() / len(batch)
    return loss


def _squared_error(logits: Tensor, targets: Tensor) -> Tensor:
    return (regression_output(logits) - targets).square().sum()


def _cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    return binary_cross_entropy_with_logits(logits, targets, reduction="sum")


def _listwise(logits: Tensor, targets: Tensor) -> Tensor:
    """A softmax over an argument's key points and "none of these", whose logit is 0."""
    wanted = torch.cat([targets, (1 - targets.sum(dim=0, keepdim=True)).clamp(min=0)])
    return cross_entropy(pad(logits, (0, 1)), wanted / wanted.sum())
