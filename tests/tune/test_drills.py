"""Searches that are interrupted, starved or misplaced."""

import signal
from collections import defaultdict

import pandas as pd
import pytest
import ray

import kpa_ray
from kpa_ray.errors import KpaError
from kpa_ray.learning.events import Started
from kpa_ray.train import train
from kpa_ray.tune import tune
from tests import commands
from tests.nodes import second_node
from tests.tiny_models import recipe

pytestmark = [pytest.mark.drill, pytest.mark.usefixtures("shared_ray")]


def starts_by_trial():
    starts = defaultdict(list)
    return starts, lambda number, event: isinstance(event, Started) and starts[number].append(event)


def test_ctrl_c_frees_the_cluster_and_a_trial_resumes_from_its_checkpoint(write_search, tmp_path):
    config = write_search({"epochs": 8, "batch_size": 8}, space={"seed": [0]})
    out, address = tmp_path / "search", ray.get_runtime_context().gcs_address
    with commands.running(
        "tune", "--config", config, "--out", out, "--address", address
    ) as process:
        commands.eventually((out / ".work").exists)
        with pytest.raises(KpaError, match="Another run is writing"):
            tune(out=out, resume=True)
        commands.eventually(
            lambda: any(
                "checkpoint_dir_name" in path.read_text()
                for path in out.glob(".work/*/*/*snapshot.json")
            )
        )
        process.send_signal(signal.SIGINT)
        output = process.stdout.read()
        assert (process.wait(), "--resume" in output, "Traceback" in output) == (130, True, False)
    commands.eventually(lambda: ray.available_resources().get("CPU") == 2)
    starts, watch = starts_by_trial()
    tuned = tune(out=out, resume=True, gpus_per_worker=0, on_event=watch)
    assert starts[0][0].steps_done > 0
    again = train(
        out / "recipe.yaml", kpa_ray.bundled.SAMPLE, out=tmp_path / "m", gpus_per_worker=0
    )
    assert again.fingerprint == tuned.best.fingerprint


def test_a_trial_whose_checkpoints_are_torn_starts_afresh(write_search, tmp_path):
    config, out = write_search({"epochs": 12}, space={"seed": [0]}), tmp_path / "search"

    def give_up(progress):
        if list(out.glob(".work/*/*/*snapshot.json")):
            raise ConnectionError

    with pytest.raises(ConnectionError):
        tune(config, out=out, gpus_per_worker=0, on_progress=give_up)
    next(out.glob(".work/*/*/*snapshot.json")).write_text("")
    assert tune(out=out, resume=True, gpus_per_worker=0).trials[0].state == "finished"


def test_time_runs_out_but_not_for_the_first_trial(write_search, tmp_path):
    config = write_search(space={"epochs": [1, 500]})
    tuned = tune(config, out=tmp_path / "search", time_budget="1s", parallel=2, gpus_per_worker=0)
    assert [trial.state for trial in tuned.trials] == ["finished", "unfinished"]
    assert not tuned.is_complete
    commands.eventually(lambda: ray.available_resources().get("CPU") == 2)


def test_if_all_trials_fail_the_first_cause_is_shown(write_search, tmp_path):
    config = write_search({"learning_rate": 1e30}, space={"lora_rank": [10**13]})
    address = ray.get_runtime_context().gcs_address
    result = commands.kpa_ray(
        "tune", "--config", config, "--out", tmp_path / "s", "--address", address
    )
    assert (result.returncode, result.stdout) == (1, "")
    assert "2 failed. The first cause: Training diverged" in result.stderr
    assert "Memory ran out" in pd.read_csv(tmp_path / "s/trials.csv")["cause"][1]
    assert "No trial has finished" in (tmp_path / "s/report.html").read_text("utf-8")


def test_trials_share_a_screen(write_search, tiny_bert, sample, tmp_path):
    changes = {"kind": "cross-encoder", "screen": recipe(tiny_bert, batch_size=64).model_dump()}
    config = write_search(changes, space={"learning_rate": [1e-3]})
    starts, watch = starts_by_trial()
    tuned = tune(config, out=tmp_path / "search", gpus_per_worker=0, on_event=watch)
    assert sorted(map(len, starts.values())) == [1, 2]
    measured = kpa_ray.evaluate(sample, "dev", model=tuned.best.folder)
    assert measured.map.strict == pytest.approx(tuned.best_trial.value)


def test_a_folder_that_another_node_cannot_see_is_refused(
    write_search, tiny_bert, sample, tmp_path
):
    private = tmp_path / "private"
    private.mkdir()
    with second_node(tmp_path / "home", hidden=[private]):
        with pytest.raises(KpaError, match="private is not shared"):
            tune(write_search(), out=private / "search", gpus_per_worker=0)
        with pytest.raises(KpaError, match="is not shared"):
            train(recipe(tiny_bert), sample, out=private / "model", gpus_per_worker=0)
        assert not list(private.iterdir())
        options = {"storage": str(tmp_path / "mount"), "trials": 1, "gpus_per_worker": 0}
        tuned = tune(write_search(), out=private / "search", **options)
        assert kpa_ray.load(tmp_path / "mount/search/best").fingerprint == tuned.best.fingerprint
