"""The service under load, while it scales, loses replicas and changes its model."""

import shutil
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import ray
import yaml
from ray import serve as ray_serve

import kpa_ray
from kpa_ray.errors import KpaError
from kpa_ray.matchers.manifest_file import read_manifest, write_manifest
from kpa_ray.runtime import shipping
from kpa_ray.serve import serve
from tests import commands
from tests.http import Client, error_of, replicas, scores_of
from tests.nodes import second_node

pytestmark = [pytest.mark.drill, pytest.mark.usefixtures("shared_ray")]

# Small chunks, so that every request is spread over the replicas.
OPTIONS = {"port": 0, "gpus_per_worker": 0, "cpus_per_worker": 1, "batch_tokens": 300}


@pytest.fixture(scope="module")
def group(sample_train):
    groups = sample_train.pairing.groups()
    return replace(groups[0], arguments=[text for each in groups for text in each.arguments][:60])


@contextmanager
def load_on(url, group, *models):
    """Eight clients, which check every answer against the model that it names.

    Yields a count of the answers by fingerprint, and of the errors by status.
    """
    loaded = map(kpa_ray.load, models)
    right = {model.fingerprint: model.matcher.score([group])[0].values for model in loaded}
    seen, enough = Counter(), threading.Event()

    def ask():
        while not enough.is_set():
            response = Client(url).post(json=asdict(group))
            if response.status_code == 200:
                answer = response.json()
                assert scores_of(answer) == pytest.approx(right[answer["fingerprint"]], abs=1e-3)
                seen[answer["fingerprint"]] += 1
            else:
                seen[error_of(response)[0]] += 1
                enough.wait(int(response.headers["Retry-After"]))

    with ThreadPoolExecutor(8) as pool:
        clients = [pool.submit(ask) for _ in range(8)]
        try:
            commands.eventually(lambda: seen.total() > 8)
            yield seen
        finally:
            enough.set()
    for client in clients:
        client.result()


def goes_on(seen, fingerprint):
    before = seen[fingerprint]
    commands.eventually(lambda: seen[fingerprint] > before + 16)


def fingerprint_of(model):
    return shipping.PortableModel.of(model).fingerprint


def test_replicas_scale_up_under_load_and_down_after_it(gated_folder, group, tmp_path):
    folder = shutil.copytree(gated_folder, tmp_path / "model")
    with serve(folder, scale_up_seconds=2, scale_down_seconds=5, **OPTIONS) as service:
        shutil.rmtree(folder)  # later replicas do not need it
        assert service.replicas() == 1
        with load_on(service.url, group, gated_folder) as seen:
            commands.eventually(lambda: service.replicas() == 2)
            goes_on(seen, fingerprint_of(gated_folder))
            assert all(each.cpu_percent(interval=2) > 10 for each in replicas("Scorer"))
        commands.eventually(lambda: len(replicas("Scorer")) == service.replicas() == 1)
        assert set(seen) == {fingerprint_of(gated_folder)}


def test_a_killed_replica_costs_at_most_a_retry(gated_folder, group):
    fingerprint = fingerprint_of(gated_folder)
    with serve(gated_folder, min_replicas=2, **OPTIONS) as service:
        with load_on(service.url, group, gated_folder) as seen:
            for deployment, count in (("Scorer", 1), ("Scorer", 2), ("Ingress", 1)):
                victims = replicas(deployment)[:count]
                for victim in victims:
                    victim.kill()
                commands.eventually(
                    lambda victims=victims: not any(v.is_running() for v in victims)
                )
                goes_on(seen, fingerprint)
                commands.eventually(lambda: len(replicas("Scorer")) == service.replicas() == 2)
                # With another replica at hand, the ingress makes up for the loss by itself.
                assert set(seen) == {fingerprint} or (deployment, count) != ("Scorer", 1)
        assert set(seen) <= {fingerprint, 503}
        assert Client(service.url).get("/health").status_code == 200


@pytest.mark.parametrize("count", [pytest.param(1, marks=pytest.mark.short), 2])
def test_a_switch_of_models_fails_no_request_and_mixes_none(gated_folder, group, count):
    options = OPTIONS | {"min_replicas": count, "max_replicas": count, "cpus_per_worker": None}
    with serve(gated_folder, **options) as service:
        with load_on(service.url, group, gated_folder, "overlap") as seen:
            for model in ("overlap", gated_folder):
                service.switch(model)
                goes_on(seen, fingerprint_of(model))
                assert Client(service.url).get("/info").json()["fingerprint"] == fingerprint_of(
                    model
                )
        assert set(seen) == {fingerprint_of(gated_folder), fingerprint_of("overlap")}


@pytest.fixture
def broken(gated_folder, tmp_path):
    broken = shutil.copytree(gated_folder / "bi", tmp_path / "broken")
    manifest = read_manifest(broken)
    (broken / "model.safetensors").write_text("no weights")
    write_manifest(manifest, broken)
    return broken


def test_a_model_that_cannot_load_is_named_and_the_old_one_goes_on(broken, group):
    with serve("overlap", **OPTIONS) as service:
        with pytest.raises(KpaError, match="The service did not start: Cannot load"):
            service.switch(broken)
        assert Client(service.url).match(group)["model"] == "overlap"
        for replica in replicas("Scorer"):
            replica.kill()
        commands.eventually(lambda: Client(service.url).post(json=asdict(group)).ok)


def test_waiting_for_room_ends():
    taken = ray.util.placement_group([{"GPU": 1}])
    assert taken.wait(60)
    try:
        with (
            pytest.raises(
                KpaError, match=r"on 1 replica with 1 GPU, is not ready: .* 0 GPUs are free"
            ),
            serve("overlap", port=0, gpus_per_worker=1, wait_minutes=0.1),
        ):
            pass
    finally:
        ray.util.remove_placement_group(taken)
    assert not ray_serve.status().applications


def test_the_command_switches_a_detached_service_on_a_cluster(broken, group):
    address = ray.get_runtime_context().gcs_address
    try:
        for model in ("random", "overlap"):
            result = commands.kpa_ray(
                "serve", "--address", address, "--model", model, "--port", 0, "--detach"
            )
            assert result.returncode == 0, result.stderr
            url = result.stdout.split()[3].rstrip(",")
            assert Client(url).match(group)["model"] == model
        failed = commands.kpa_ray("serve", "--address", address, "--model", broken, "--detach")
        assert failed.returncode == 1 and "Going back to overlap" in failed.stderr
        assert ray_serve.status().applications["kpa-ray"].status == "RUNNING"
        assert Client(url).match(group)["model"] == "overlap"
        for option, message in (
            ("--exhaustive", "runs the service"),
            ("--detach", "already listens"),
        ):
            refused = commands.kpa_ray("serve", "--address", address, "--port", 1, option)
            assert refused.returncode == 2 and message in refused.stderr
    finally:
        ray_serve.shutdown()


@contextmanager
def serve_run(name, tmp_path, host="127.0.0.1", **arguments):
    config = yaml.safe_load((Path(__file__).parents[2] / "serve" / name).read_text())
    with socket.create_server(("127.0.0.1", 0)) as free:
        config["http_options"] = {"host": host, "port": free.getsockname()[1]}
    config["applications"][0]["args"].update(arguments)
    (tmp_path / name).write_text(yaml.safe_dump(config))
    command = Path(sys.executable).with_name("serve"), "run", tmp_path / name, "--non-blocking"
    subprocess.run([*command, "--address", ray.get_runtime_context().gcs_address], check=True)

    def outcome():
        status = ray_serve.status().applications["kpa-ray"]
        return status.status in ("RUNNING", "DEPLOY_FAILED") and status

    try:
        yield (
            Client(f"http://127.0.0.1:{config['http_options']['port']}"),
            commands.eventually(outcome),
        )
    finally:
        ray_serve.shutdown()


@pytest.mark.parametrize(("name", "free_gpus"), [("local.yaml", 1), ("gpu.yaml", 0.5)])
def test_the_configs_run(gated_folder, group, tmp_path, name, free_gpus):
    with serve_run(name, tmp_path, model=str(gated_folder), max_replicas=1) as (client, _):
        assert client.match(group)["fingerprint"] == fingerprint_of(gated_folder)
        assert ray.available_resources()["GPU"] == free_gpus


def test_a_config_cannot_listen_beyond_loopback_unasked(tmp_path):
    with serve_run("local.yaml", tmp_path, host="0.0.0.0", model="overlap") as (client, status):
        assert "no API key is set" in status.deployments["Ingress"].message
        assert error_of(client.post(json={}))[0] == 503


def test_a_program_that_has_served_can_start_ray_again():
    program = (
        "from kpa_ray.serve import serve\n"
        "for _ in range(2):\n"
        "    with serve('overlap', port=0, address='local') as service: print(service.url)"
    )
    result = commands.python("-c", program)
    assert result.stdout.count("http://127.0.0.1:") == 2, result.stderr
    # They abort only one child in a hundred, but always announce themselves.
    assert "fork() handlers" not in result.stderr


def test_ctrl_c_stops_a_service_that_is_still_starting():
    with commands.running("serve", "--model", "overlap", "--port", 0) as process:
        commands.read_until(process, "Loading overlap")
        started = commands.eventually(lambda: replicas("Scorer", process.pid))
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read().strip(), process.wait()) == ("", 130)
    commands.eventually(lambda: not started[0].is_running())


def test_a_node_without_the_model_gets_it_from_the_head(gated_folder, group, tmp_path):
    stored = shipping._stored("")
    stored.mkdir(exist_ok=True)
    with (
        second_node(tmp_path / "home", hidden=[gated_folder, stored], cpus=6),
        serve(gated_folder, **OPTIONS | {"cpus_per_worker": 6, "max_replicas": 1}) as service,
    ):
        assert Client(service.url).match(group)["fingerprint"] == fingerprint_of(gated_folder)
        (scorer,) = replicas("Scorer")
        assert "unshare" in [parent.name() for parent in scorer.parents()]
