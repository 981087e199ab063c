import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

import kpa_ray
from kpa_ray import bundled
from kpa_ray.learning.recipe import Recipe, load_recipe
from kpa_ray.matchers.manifest import holds_only_a_model, read_manifest

ADAPTER = "bi-encoder/adapter_model.safetensors"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(bundled.MODELS["fast"], tmp_path / "model")


def edit(folder, **fields):
    path = folder / "kpa.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize("name", ["quick", "", Path("fast")])
def test_an_unknown_model(name):
    with pytest.raises(kpa_ray.KpaError, match=r"Unknown model.*default, fast, overlap, .*random"):
        kpa_ray.load(name)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"format_version": 2, "kind": "new"}, "format version 2.*up to version 1. Upgrade"),
        ({"format_version": None}, "no format_version"),
        ({"kind": "oracle"}, "oracle"),
        ({"threshold": 7}, "threshold is '7'"),
        ({"members": ["../elsewhere"]}, "members.0"),
        ({"members": ["overlap"]}, "one weight for each member"),
    ],
)
def test_a_bad_manifest(folder, fields, message):
    edit(folder, **fields)
    with pytest.raises(kpa_ray.KpaError, match=message):
        kpa_ray.load(folder)


def test_damaged_and_missing_files(folder):
    (folder / ADAPTER).write_bytes((folder / ADAPTER).read_bytes()[:1000])
    with pytest.raises(kpa_ray.KpaError, match=r"adapter_model\.safetensors is damaged"):
        kpa_ray.load(folder)
    (folder / ADAPTER).unlink()
    with pytest.raises(kpa_ray.KpaError, match=r"adapter_model\.safetensors is missing"):
        kpa_ray.load(folder)


@pytest.mark.parametrize("name", ["results.xlsx", "overlap/notes.txt", "kpa.json"])
def test_a_folder_with_a_users_file_is_not_just_a_model(folder, name):
    assert holds_only_a_model(folder)
    (folder / name).write_text("mine")
    assert not holds_only_a_model(folder)


def test_the_fingerprint_follows_what_changes_results(folder):
    original = read_manifest(bundled.MODELS["fast"]).fingerprint()
    edit(folder, metrics={})
    assert read_manifest(folder).fingerprint() == original
    edit(folder, threshold=0.9)
    assert read_manifest(folder).fingerprint() != original


def test_fast_is_what_its_recipe_and_card_say():
    folder = bundled.MODELS["fast"]
    assert Recipe.model_validate(read_manifest(folder).recipe) == load_recipe("fast")
    card = (folder / "README.md").read_text("utf-8")
    assert "kpa-ray train fast" in card
    assert Recipe(**yaml.safe_load(card.split("```yaml")[1].split("```")[0])) == load_recipe("fast")
    assert sum(path.stat().st_size for path in folder.rglob("*")) < 5_000_000


def test_fast_reaches_its_recorded_figure_on_dev(public_data):
    result = kpa_ray.evaluate(public_data / "argkp2021", "dev", model="fast")
    recorded = read_manifest(bundled.MODELS["fast"]).metrics["dev"]["map"]["strict"]
    assert result.map.strict == pytest.approx(recorded, abs=0.002)
    assert result.map.strict >= 0.64


@pytest.mark.parametrize("topic", ["The library should open on Sundays", None])
def test_the_default_model_matches_paraphrases_and_not_strangers(topic):
    result = kpa_ray.match(
        [
            "Those of us with jobs can never get there during the week",
            "The council cannot afford to pay for an extra day",
            "My cat likes tuna",
        ],
        ["Working people cannot visit on weekdays", "Longer opening costs too much money"],
        topic=topic,
    )
    scores = result.pairs["score"].to_numpy().reshape(3, 2)
    right = np.eye(3, 2, dtype=bool)
    assert scores[right].min() > scores[~right].max()
    assert scores[~right].max() < result.model.threshold
    # Without its topic, the second paraphrase ranks first but stays under the threshold.
    assert (scores[right] >= result.model.threshold).sum() >= (2 if topic else 1)
