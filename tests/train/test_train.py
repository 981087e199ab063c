"""Real Ray Train runs of a tiny transformer."""

import os
import signal
import subprocess
import sys
from collections import defaultdict
from types import SimpleNamespace

import pytest
import ray
import torch
import yaml

import kpa_ray
from kpa_ray.errors import TrainingError
from kpa_ray.learning.dataset import prepare
from kpa_ray.learning.events import Finished, Stage, Started, Stepped, Validated
from kpa_ray.learning.job import TrainingJob
from kpa_ray.learning.loop import Loop
from kpa_ray.learning.marks import has_learnt
from kpa_ray.matchers.encoders import hub
from kpa_ray.matchers.manifest_file import holds_only_a_model, read_manifest
from kpa_ray.train import train
from kpa_ray.train.supervisor import new_queue
from tests import commands, network, town
from tests.nodes import second_node
from tests.tiny_models import recipe

pytestmark = pytest.mark.usefixtures("shared_ray")


@pytest.fixture(scope="module")
def settings(tiny_bert):
    # Batches of two and of one: the second worker often has nothing to do.
    return recipe(
        tiny_bert, epochs=2, batch_size=2, listwise_weight=1, dropout=0, checkpoint_steps=40
    )


def of_type(kind, events):
    return [event for event in events if isinstance(event, kind)]


@pytest.fixture(scope="module")
def two_workers(shared_ray, settings, sample, tmp_path_factory):
    events, sockets = [], []

    def watch(event):
        events.append(event)
        if isinstance(event, Started):
            sockets.extend(network.sockets())

    out = tmp_path_factory.mktemp("run") / "model"
    trained = train(settings, sample, out=out, workers=2, gpus_per_worker=0, on_event=watch)
    return SimpleNamespace(trained=trained, events=events, sockets=sockets)


def test_the_loss_falls(two_workers):
    first, second = of_type(Validated, two_workers.events)
    assert second.loss < 0.8 * first.loss


def test_workers_see_disjoint_data_that_covers_the_epoch(
    two_workers, settings, sample_train, sample_dev
):
    seen = defaultdict(list)
    for event in of_type(Stepped, two_workers.events):
        seen[event.epoch, event.rank] += event.examples
    everything = list(range(len(prepare(sample_train, sample_dev, settings).examples)))
    for epoch in (1, 2):
        assert sorted(seen[epoch, 0] + seen[epoch, 1]) == everything
        assert len(seen[epoch, 0]) > len(seen[epoch, 1]) > 0
    assert any(not event.examples for event in of_type(Stepped, two_workers.events))


def test_workers_end_with_equal_weights(two_workers):
    first, second = of_type(Finished, two_workers.events)
    assert first.weights_hash == second.weights_hash
    assert len({event.pid for event in of_type(Started, two_workers.events)}) == 2


def test_two_workers_take_the_same_steps_as_one(two_workers, settings, sample_train, sample_dev):
    data = prepare(sample_train, sample_dev, settings)
    alone = Loop(
        TrainingJob(settings, hub.pin(settings.base_model), data, "", ""), torch.device("cpu")
    )
    alone.run(lambda event: None, lambda write: None)
    together = [event.loss for event in of_type(Stepped, two_workers.events) if event.rank == 0]
    assert together[:60] == pytest.approx(alone.state.losses[:60], abs=0.01)


def test_training_stays_on_loopback(two_workers):
    assert two_workers.sockets
    assert network.beyond_loopback(two_workers.sockets) == []


def test_the_folder_holds_the_model_that_was_validated(two_workers, sample):
    folder = two_workers.trained.folder
    best = max(event.dev_map for event in of_type(Validated, two_workers.events))
    result = kpa_ray.evaluate(sample, "dev", model=folder)
    assert result.map.strict == pytest.approx(best) == two_workers.trained.dev_map
    assert result.fingerprint == two_workers.trained.fingerprint
    assert {path.name for path in folder.iterdir()} == {
        "kpa.json",
        "README.md",
        "bi-encoder",
        "overlap",
    }
    assert [path for path in folder.parent.iterdir() if path.is_dir()] == [folder]


@pytest.mark.drill
@pytest.mark.short
def test_a_killed_worker_is_replaced_and_training_resumes(two_workers, settings, sample, tmp_path):
    events, storage = [], tmp_path / "storage"

    def kill_once(event):
        events.append(event)
        started = of_type(Started, events)
        # A worker gets past its second checkpoint only once Ray has registered the first.
        if isinstance(event, Stepped) and (event.rank, event.step, len(started)) == (1, 81, 2):
            os.kill(next(each.pid for each in started if each.rank == 1), signal.SIGKILL)

    out = tmp_path / "model"
    options = {"workers": 2, "gpus_per_worker": 0, "storage": storage.as_uri()}
    trained = train(settings, sample, out=out, on_event=kill_once, **options)
    started = of_type(Started, events)
    assert [event.steps_done > 0 for event in started] == [False, False, True, True]
    assert started[2].steps_done < started[2].steps
    assert trained.fingerprint == two_workers.trained.fingerprint
    (copy,) = storage.iterdir()
    assert copy.name.endswith(kpa_ray.load(copy).fingerprint)


@pytest.mark.drill
@pytest.mark.short
def test_a_killed_command_goes_on_from_its_checkpoint(two_workers, settings, sample, tmp_path):
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(settings.model_dump()))
    words = "-m", "kpa_ray.train", tmp_path / "recipe.yaml", "--data", sample, "--workers", "2"
    words += "--out", tmp_path / "model", "--gpus-per-worker", "0"
    words += "--address", ray.get_runtime_context().gcs_address
    with subprocess.Popen([sys.executable, *words], stderr=subprocess.PIPE, text=True) as first:
        assert any(line.startswith("Epoch 1: loss") for line in first.stderr)
        first.kill()
    assert not (tmp_path / "model").exists()
    result = commands.python(*words)
    assert "Resuming an earlier run after step" in result.stderr, result.stderr
    assert kpa_ray.load(tmp_path / "model").fingerprint == two_workers.trained.fingerprint
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["model"]


@pytest.mark.drill
@pytest.mark.short
def test_sigterm_stops_the_command_as_ctrl_c_does(settings, sample, tmp_path):
    endless = settings.model_copy(update={"epochs": 50})
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(endless.model_dump()))
    words = "train", tmp_path / "recipe.yaml", "--data", sample, "--out", tmp_path / "model"
    words += "--device", "cpu", "--address", ray.get_runtime_context().gcs_address
    with commands.running(*words) as process:
        commands.read_until(process, "Epoch 1: loss")
        process.terminate()
        rest = process.communicate(timeout=200)[0]
    assert process.returncode == 130
    assert "The same command goes on from there" in rest
    assert "SIGTERM" not in rest and "Traceback" not in rest
    commands.eventually(lambda: ray.available_resources().get("CPU") == 2)


@pytest.mark.drill
def test_credentials_for_one_prefix_are_enough(tiny_bert, sample, s3, tmp_path):
    options = {"storage": s3.limited("team/ours"), "gpus_per_worker": 0}
    trained = train(recipe(tiny_bert, batch_size=32), sample, out=tmp_path / "model", **options)
    assert f"team/ours/model-{trained.fingerprint}/kpa.json" in s3.objects()


@pytest.mark.drill
@pytest.mark.short
def test_one_run_builds_a_gated_ensemble(tiny_bert, tiny_roberta, sample, tmp_path):
    shared = {"batch_size": 32, "lora_rank": 2, "frozen_layers": 1, "opposite_side": True}
    shared |= {
        "by_sentence": True,
        "dropout": 0,
        "sources": {"again": {"data": str(sample), "weight": 0.2}},
    }
    shared |= {"joined_arguments": 0.1, "short_texts": 0.1, "off_topic": 0.1, "listwise_weight": 1}
    settings = recipe(
        tiny_roberta, kind="cross-encoder", screen=recipe(tiny_bert, **shared), **shared
    )
    events, out = [], tmp_path / "model"
    trained = train(settings, sample, out=out, workers=2, gpus_per_worker=0, on_event=events.append)
    assert of_type(Stage, events) == [Stage(1, 2, "bi-encoder"), Stage(2, 2, "cross-encoder")]
    assert len({event.weights_hash for event in of_type(Finished, events)}) == 2
    assert kpa_ray.evaluate(sample, "dev", model=out).map.strict == pytest.approx(trained.dev_map)
    tables = sample / "arguments_dev.csv", sample / "key_points_dev.csv"
    pairs = kpa_ray.match(*tables, out, members=True).pairs
    assert 0 < pairs["cross_encoder_score"].count() < pairs["bi_encoder_score"].count()
    assert holds_only_a_model(out)
    for path in (*out.rglob("*.json"), out / "README.md"):
        assert str(tiny_bert.parent) not in path.read_text("utf-8")


@pytest.mark.drill
def test_divergence_ends_the_run_at_once_and_leaves_nothing(tiny_bert, sample, tmp_path):
    events, free_gpus = [], []

    def watch(event):
        events.append(event)
        free_gpus.append(ray.available_resources().get("GPU", 0))

    settings = recipe(tiny_bert, learning_rate=1e30)
    with pytest.raises(TrainingError, match="diverged"):
        train(settings, sample, out=tmp_path / "model", gpus_per_worker=1, on_event=watch)
    assert len(of_type(Started, events)) == 1
    assert free_gpus[0] == 0  # the worker held the GPU that it asked for
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


@pytest.mark.drill
@pytest.mark.short
def test_a_study_trains_the_model_that_it_corrected(two_workers, tmp_path):
    answers, truth = town.survey(40)
    start, labels = two_workers.trained.folder, town.as_labels(truth)
    study = kpa_ray.summarize(answers, town.CODEBOOK, start, out=tmp_path / "s", checked=labels)
    trained = train(data=study.folder, out=tmp_path / "model", gpus_per_worker=0)
    assert read_manifest(trained.folder).recipe["start_from"] == start.name
    assert trained.comparison.taught_f1 > trained.comparison.started_f1
    assert f"{trained.comparison.trained_f1:.2f} trained" in trained.comparison.verdict
    assert has_learnt(kpa_ray.load(trained.folder).learnt, answers["text"])


@pytest.mark.drill
@pytest.mark.short
def test_the_command_joins_a_cluster_and_reports(tiny_roberta, sample, tmp_path):
    settings = recipe(tiny_roberta, kind="cross-encoder", lora_rank=2, max_length=32)
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(settings.model_dump()))
    result = commands.python(
        *("-m", "kpa_ray.train", tmp_path / "recipe.yaml", "--data", sample),
        *("--out", tmp_path / "model", "--address", ray.get_runtime_context().gcs_address),
    )
    assert result.returncode == 0, result.stderr
    assert "Epoch 1: loss" in result.stderr
    assert (
        "arguments of train will be cut to the cross-encoder's window of 32 tokens" in result.stderr
    )
    assert kpa_ray.load(tmp_path / "model").fingerprint in result.stdout.splitlines()[0]


@pytest.mark.drill
@pytest.mark.short
def test_losing_a_node_does_not_cut_a_run_off_from_its_events(tmp_path):
    with second_node(tmp_path / "home"):
        queues = [new_queue() for _ in range(8)]  # Ray may draw a node for each at random
        for queue in queues:
            queue.put("heard")
    assert [queue.get(timeout=60) for queue in queues] == ["heard"] * 8
