"""What a recipe learns from: further sources with weights, and the forms of a code."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

from kpa_ray import KpaError
from kpa_ray.corpus.labels.datasets import read_split
from kpa_ray.learning.batches import epoch_batches
from kpa_ray.learning.calibration import calibrate
from kpa_ray.learning.dataset import make_examples, prepare
from kpa_ray.learning.job import plan_jobs
from kpa_ray.learning.recipe import build_recipe, load_recipe
from kpa_ray.learning.sources import read_sources
from kpa_ray.matchers.ensemble.ensemble import Ensemble
from kpa_ray.matchers.overlap import OverlapMatcher
from kpa_ray.tune import space
from tests.tiny_models import recipe

TRAINING_DATA = Path(__file__).parents[2] / "training-data"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    (folder / "train").mkdir()
    shutil.copy(TRAINING_DATA / "written/train/land-05.txt", folder / "train")
    return folder


@pytest.fixture
def plan(tiny_bert, sample_train, sample_dev, written):
    def job(weight):
        settings = recipe(tiny_bert, sources={"more": {"data": str(written), "weight": weight}})
        return plan_jobs(settings, sample_train, sample_dev, "", "", read_sources([settings]))[0]

    return job


def test_a_weight_says_how_often_a_source_is_used(plan):
    none, half, once, more = (len(plan(weight).data.examples) for weight in (0, 0.5, 1, 2.5))
    assert (half - none) / (once - none) == pytest.approx(0.5, abs=0.15)
    assert more - none == 2 * (once - none) + half - none


def test_the_main_data_has_a_weight_too(sample_train, sample_dev):
    half, once = (
        prepare(sample_train, sample_dev, recipe("base", data_weight=weight)) for weight in (0.5, 1)
    )
    assert len(half.examples) / len(once.examples) == pytest.approx(0.5, abs=0.1)
    assert half.held_out.digest() == once.held_out.digest()


def test_a_source_is_calibrated_on_what_is_not_learnt_from(plan, written):
    job = plan(3)
    (held_out,) = job.data.also_held_out
    held = {(g.topic, text) for g in held_out.pairing.groups() for text in g.arguments}
    assert held and held.isdisjoint((each.topic, each.argument) for each in job.data.examples)
    assert job.recorded_recipe().sources["more"].data == written.name
    assert job.key() == plan(3).key() != plan(2).key()


def test_a_missing_source_is_named(tmp_path):
    with pytest.raises(KpaError, match=r"source mine: .*gone"):
        read_sources([recipe("base", sources={"mine": {"data": str(tmp_path / "gone")}})])


def test_a_batch_shows_its_codebook_in_one_form(written):
    split = read_split(written, "train")
    settings = recipe("base", batch_size=4, code_forms={"sentence": 3, "definition": 1})
    examples = make_examples({"": [split]}, settings)
    forms = {
        getattr(k, form): form
        for k in split.pairing.key_points
        for form in ("sentence", "definition")
    }
    shown = Counter(
        "+".join({forms[text] for example in batch for text in example.key_points})
        for epoch in range(10)
        for batch in epoch_batches(examples, settings, epoch)
    )
    assert set(shown) == {"sentence", "definition"}
    assert shown["sentence"] / shown.total() == pytest.approx(0.75, abs=0.08)


def test_weights_and_forms_can_be_searched():
    settings = load_recipe(TRAINING_DATA / "default.yaml")
    fields = {"screen.sources.argkp.weight": {"low": 0.0, "high": 1.0}, "code_forms.label": [0, 1]}
    assert list(space.read_space(fields, settings, "The search")) == list(fields)
    tried = space.apply(settings, {"screen.sources.argkp.weight": 0.9, "code_forms.label": 0})
    assert tried.screen.sources == settings.screen.sources | {
        "argkp": tried.screen.sources["argkp"]
    }
    assert (tried.screen.sources["argkp"].weight, tried.sources) == (0.9, settings.sources)
    assert tried.code_forms == settings.code_forms.model_copy(update={"label": 0})


@pytest.mark.parametrize("model", ["default", "fast"])
def test_going_on_from_a_bundled_model_needs_none_of_its_data(model):
    assert read_sources([build_recipe({"start_from": model}, "The recipe")]) == {}


def counted_once_calibrated(members, settings, split):
    fitted = calibrate({name: each.score for name, each in members.items()}, settings, [split])
    model = Ensemble(members, fitted.combiner, fitted.combiner_without_topic)
    scores = model.score(split.pairing.groups())
    return sum((each.values >= fitted.threshold).sum() for each in scores)


@pytest.mark.parametrize("ratio", [0.5, 1, 1.5])
def test_the_threshold_counts_as_many_matches_as_the_recipe_asks_for(
    make_encoder, tiny_bert, sample_train, ratio
):
    members = {"bi-encoder": make_encoder("bi-encoder", tiny_bert), "overlap": OverlapMatcher()}
    counted = counted_once_calibrated(members, recipe(tiny_bert, count_ratio=ratio), sample_train)
    true = sum((sample_train.label_matrix(b) == 1).sum() for b in sample_train.pairing.blocks)
    assert counted == pytest.approx(ratio * true, abs=2)


@pytest.mark.parametrize(
    "kinds", [["bi-encoder"], ["cross-encoder"], ["bi-encoder", "cross-encoder"]], ids=" ".join
)
def test_the_threshold_holds_for_key_points_with_examples(
    make_encoder, tiny_bert, sample_train, kinds
):
    pairing = sample_train.pairing
    key_points = list(pairing.key_points)
    for (argument, key_point), matches in sample_train.labels.items():
        if matches:
            example = f"E.g. {pairing.arguments[argument].text}"
            key_points[key_point] = replace(key_points[key_point], description=example)
    split = replace(sample_train, pairing=replace(pairing, key_points=key_points))

    members = {kind: make_encoder(kind, tiny_bert) for kind in kinds}
    members["overlap"] = OverlapMatcher()
    screen = recipe(tiny_bert) if len(kinds) > 1 else None
    settings = recipe(tiny_bert, kind=kinds[-1], screen=screen, count_ratio=1)
    counted = counted_once_calibrated(members, settings, split)
    assert counted == pytest.approx(sum(split.labels.values()), abs=2)
