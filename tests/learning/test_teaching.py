import numpy as np
import pytest

import kpa_ray
from kpa_ray import KpaError, teach
from kpa_ray.corpus.labels.datasets import read_split
from kpa_ray.learning.comparison import Comparison
from kpa_ray.learning.recipe import build_recipe
from kpa_ray.matchers.manifest_file import write_manifest
from kpa_ray.train.driver import starting_model
from tests import commands, town

ANSWERS, TRUTH = town.survey(120)
LATER, LATER_TRUTH = town.survey(100, seed=1)


def study_of(tmp_path, labels, model="overlap"):
    return kpa_ray.summarize(ANSWERS, town.CODEBOOK, model, out=tmp_path / "study", checked=labels)


def f1(model):
    data = LATER, town.CODEBOOK, town.as_labels(LATER_TRUTH)
    return kpa_ray.evaluate(data, model=model, sentences=True).coding.f1


def test_the_folder_is_the_model_that_the_study_counted_with(tmp_path, load_in_fp32):
    summary = study_of(tmp_path, town.as_labels(TRUTH[:80]), load_in_fp32("fast"))
    taught = teach(summary.folder, out=tmp_path / "model")
    assert (
        taught.fingerprint == summary.model.fingerprint == kpa_ray.load(taught.folder).fingerprint
    )
    assert taught.taught.f1 > taught.untaught.f1
    pairs = kpa_ray.match(ANSWERS[80:], town.CODEBOOK, taught.folder, sentences=True).pairs
    both = summary.matches.merge(pairs, on=["arg_id", "key_point_id"])
    assert len(both) > 20 and np.allclose(both["score_x"], both["score_y"], atol=0.05)
    stored = b"".join(p.read_bytes() for p in taught.folder.rglob("*") if p.is_file()).lower()
    assert not any(words in stored for words in (b"gridlock", b"resident", b"terrible traffic"))
    assert build_recipe({"start_from": str(taught.folder)}, "").kind == "bi-encoder"


def test_it_carries_over_to_other_answers_and_leaves_other_key_points_alone(tmp_path):
    folder = teach(study_of(tmp_path, town.as_labels(TRUTH[:80])).folder, out=tmp_path / "m").folder
    assert f1(folder) > 0.95 > 0.6 > f1("overlap")
    book = ["Collecting stamps", "HIGH RENTS"]
    taught, untaught = (
        kpa_ray.match(LATER, book, model, topic="Next year").pairs for model in (folder, "overlap")
    )
    is_same = (taught["score"] == untaught["score"]).groupby(taught["key_point"]).mean()
    assert is_same[book].tolist() == [1, 0]


@pytest.mark.parametrize(
    "labels",
    [
        town.as_labels(TRUTH[:1]),
        town.as_labels(TRUTH[:5]),
        town.as_labels(TRUTH).query("label == 1")[:10],
        town.as_labels(TRUTH).query("label == 0")[:10],
        town.as_labels(TRUTH[["rent"]][:60]),
        town.as_labels(TRUTH.query("bus == 0")[:60]),
    ],
    ids=["one", "five", "only matches", "no match", "one key point", "never a bus"],
)
def test_few_or_lopsided_labels_do_no_harm(tmp_path, labels):
    assert f1(study_of(tmp_path, labels).model) > f1("overlap") - 0.05


def test_labelled_data_is_taught_in_any_layout(tmp_path, sample, gated):
    (untaught := tmp_path / "gated").mkdir()
    write_manifest(gated.save(untaught), untaught)
    taught = teach(data=sample, model=untaught, out=tmp_path / "model")
    assert taught.key_points == len(read_split(sample, "train").pairing.key_points)
    assert kpa_ray.load(taught.folder, exhaustive=True).matcher.untaught.exhaustive
    with pytest.raises(KpaError, match="--overwrite"):
        teach(data=sample, model="overlap", out=taught.folder)
    with pytest.raises(KpaError, match="for judging a model"):
        teach(data=sample, split="test", out=tmp_path / "other")


def test_a_study_without_decisions_says_how_to_get_some(tmp_path):
    with pytest.raises(KpaError, match="kpa-ray check"):
        teach(study_of(tmp_path, None).folder, out=tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_labels_remember_the_model_that_they_correct(tmp_path):
    summary = study_of(tmp_path, town.as_labels(TRUTH[:100]), "paper-overlap")
    untouched = kpa_ray.summarize(ANSWERS, town.CODEBOOK, "paper-overlap").matches
    untouched.to_csv(copy := tmp_path / "corrected.csv", index=False)
    for number, source in enumerate([summary.folder, copy]):
        out = tmp_path / f"split {number}"
        assert commands.kpa_ray("data", "split", source, "--out", out).returncode == 0
        assert (
            starting_model(None, source, None) == starting_model(None, out, None) == "paper-overlap"
        )
    split = read_split(summary.folder, "train")
    assert (len(split.labels), sum(split.labels.values())) == (400, TRUTH[:100].sum().sum())


def test_a_tick_column_for_each_code_is_labelled_data(tmp_path):
    ticks = TRUTH.set_axis(town.CODEBOOK["key_point"], axis=1).replace({1: "x", 0: ""})
    ANSWERS.join(ticks, on="id").to_csv(path := tmp_path / "ticks.csv", index=False)
    split = read_split(path, "all")
    assert {point.text for point in split.pairing.key_points} == {*town.CODEBOOK["key_point"]}
    assert (len(split.labels), sum(split.labels.values())) == (TRUTH.size, TRUTH.sum().sum())


def test_the_verdict_says_when_training_was_not_worth_it():
    assert "no better" not in Comparison("fast", 0.4, 0.6, 0.7, True).verdict
    assert "no better than teaching" in Comparison("fast", 0.4, 0.6, 0.5, True).verdict
    assert "no better than fast" in Comparison("fast", 0.4, 0.6, 0.4, True).verdict
