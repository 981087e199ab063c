"""Fitting an ensemble's combiner, review and threshold on the held-out part of train."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel
from scipy.special import expit

from kpa_ray.corpus.labels.split import Split
from kpa_ray.corpus.pairing import Group
from kpa_ray.evaluation.calibration import (
    Labels,
    fit_combiner,
    fit_review,
    fit_threshold,
    place_review,
)
from kpa_ray.learning.recipe import Recipe
from kpa_ray.matchers.by_sentence import split_group
from kpa_ray.matchers.ensemble.combiner import Evidence, combine
from kpa_ray.matchers.ensemble.ensemble import keep_examples_for
from kpa_ray.matchers.ensemble.review import ScoreGroups, openness, read_opened, reviewed
from kpa_ray.matchers.manifest import Combiner


class Calibration(BaseModel):
    combiner: Combiner
    combiner_without_topic: Combiner
    threshold: float


def calibrate(
    scorers: Mapping[str, ScoreGroups], recipe: Recipe, held_out: Sequence[Split]
) -> Calibration:
    groups, labels = map(list, zip(*_labelled_groups(held_out, recipe.by_sentence), strict=True))
    # In one call, an encoder reads each text once for both cases: as given, and without a topic.
    cases = given, bare = slice(len(groups)), slice(len(groups), None)
    groups += [replace(group, topic="") for group in groups]
    gated = recipe.kind if recipe.screen else None
    scorers = keep_examples_for("bi-encoder" if "bi-encoder" in scorers else None, scorers)
    scored = {name: score(groups) for name, score in scorers.items() if name != gated}
    evidence: list[Evidence] = [
        {name: scores[index] for name, scores in scored.items()} for index in range(len(groups))
    ]
    has_topic = recipe.stages[0].use_topic and any(group.topic for group in groups)
    combiners = [
        fit_combiner(evidence[given], labels, has_topic),
        fit_combiner(evidence[bare], labels, has_topic=False),
    ]
    logits = [combine(each, combiners[at >= len(labels)]) for at, each in enumerate(evidence)]

    if gated:
        limits = recipe.pairs_per_argument, recipe.most_pairs, recipe.veto, recipe.overlap_veto
        reviews = [place_review(logits[case], gated, *limits) for case in cases]
        opened = [openness(each, reviews[at >= len(labels)]) for at, each in enumerate(logits)]
        read, shared = read_opened(scorers[gated], scorers.get("overlap"), groups, opened)
        for at, case in enumerate(cases):
            review = fit_review(reviews[at], logits[case], read[case], shared[case], labels)
            combiners[at] = combiners[at].model_copy(update={"review": review})
            logits[case] = map(
                reviewed,
                logits[case],
                opened[case],
                read[case],
                shared[case],
                [review] * len(labels),
            )
    best = [each.ravel() for each in map(Labels.best, labels, logits[given])]
    matches = sum(int(each.matches.sum()) for each in labels)
    return Calibration(
        combiner=combiners[0],
        combiner_without_topic=combiners[1],
        threshold=fit_threshold(expit(np.concatenate(best)), round(recipe.count_ratio * matches)),
    )


def _labelled_groups(splits: Sequence[Split], by_sentence: bool) -> Iterator[tuple[Group, Labels]]:
    for split in splits:
        for block, whole in zip(split.pairing.blocks, split.pairing.groups(), strict=True):
            group, sizes = whole, [1] * len(whole.arguments)
            if by_sentence:
                group, spans = split_group(whole)
                sizes = list(map(len, spans))
            yield group, Labels(split.label_matrix(block) == 1, np.cumsum([0, *sizes[:-1]]))
