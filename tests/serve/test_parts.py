"""The parts of the service that need no Ray."""

import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from ray.serve.schema import ServeDeploySchema

from kpa_ray import KpaError
from kpa_ray.corpus.pairing import Group
from kpa_ray.corpus.text.normal_form import is_blank, tidy
from kpa_ray.runtime.shipping import PortableModel
from kpa_ray.serve import Limits, Settings, build, serve
from kpa_ray.serve.access import ApiKey, check_exposure
from kpa_ray.serve.admission import Admission
from kpa_ray.serve.chunks import Chunker
from kpa_ray.serve.driver import APPLICATION
from kpa_ray.serve.environment import CONTROLLER_ENVIRONMENT
from kpa_ray.serve.problems import Problem
from kpa_ray.serve.sizing import fit

texts = st.lists(st.integers(0, 300).map(lambda length: "x" * length), min_size=1, max_size=12)


@given(st.lists(st.builds(Group, texts, texts), max_size=4), st.integers(1, 500), st.booleans())
def test_chunks_hold_every_argument_once_in_order_with_all_its_key_points(groups, budget, pairs):
    found = [[] for _ in groups]
    for chunk in Chunker(budget, pairs).split(groups):
        assert chunk.tokens <= budget or len(chunk.groups) == 1
        for owner, piece in zip(chunk.owners, chunk.groups, strict=True):
            assert piece.arguments and piece.key_points == groups[owner].key_points
            found[owner] += piece.arguments
    assert found == [group.arguments for group in groups]


def test_a_model_that_reads_every_pair_gets_smaller_chunks(gated_folder):
    group = Group(["x" * 72] * 100, ["y" * 32] * 4)
    for exhaustive, sizes in ((False, [48, 48, 4]), (True, [8] * 12 + [4])):
        chunker = Chunker(1000, PortableModel.of(gated_folder, exhaustive).reads_every_pair)
        assert [len(chunk.groups[0].arguments) for chunk in chunker.split([group])] == sizes


def test_a_long_topic_counts_as_work():
    groups = [Group(["A"], [f"Point {n}"], "x" * 50_000) for n in range(100)]
    assert len(Chunker(2048, False).split(groups)) == 25


def test_blank_means_what_it_means_to_match():
    characters = list(map(chr, range(0x20000)))
    assert list(filter(is_blank, characters)) == [each for each in characters if not tidy(each)]


def test_a_long_run_of_marks_is_normalised_in_pieces():
    # As one run, all of the first kind would be sorted behind the second, in quadratic time.
    assert tidy("\u0301\u0316" * 64) == ("\u0316" * 32 + "\u0301" * 32) * 2


def test_work_that_could_not_be_done_in_time_is_refused_but_small_work_is_not():
    now = [0.0]
    admission = Admission(Limits(timeout_seconds=100), 1000, lambda: now[0])
    with ExitStack() as stack:
        advance = stack.enter_context(admission.place(10_000))
        now[0] += 1
        advance(1000)
        stack.enter_context(admission.place(60_000))  # behind 9 seconds of work
        with pytest.raises(Problem) as refusal, admission.place(1000):  # behind 69
            pass
        assert refusal.value.status == 429
        assert int(refusal.value.headers["retry-after"]) == pytest.approx(19, abs=2)
        with admission.place(100):
            assert (admission.requests, admission.tokens) == (3, 69_100)
    assert (admission.requests, admission.tokens) == (0, 0)
    cold = Admission(Limits(timeout_seconds=100), 1000)
    with cold.place(60_000), pytest.raises(Problem), cold.place(1000):
        pass


@pytest.mark.parametrize(
    ("settings", "cpus", "gpus", "share", "can_grow", "wanted"),
    [
        ({}, [2], [0], 0, False, (1, 2, 1)),
        ({}, [1], [0], 0, False, (1, 1, 0.5)),
        ({}, [16], [0], 0, False, (4, 4, 3.2)),
        ({"max_replicas": 2}, [2], [0], 0, False, (2, 1, 0.66)),
        ({"max_replicas": 2}, [16], [0], 0, False, (2, 4, 4)),
        ({}, [8], [1], 0.5, False, (1, 1, 1)),
        ({}, [8], [2], 0.25, False, (7, 1, 1)),
        ({}, [4, 8], [0, 0], 0, True, (3, 4, 2.66)),
        ({"max_replicas": 8}, [4], [0], 0, True, (8, 4, 4)),
        ({"max_replicas": 8}, [0], [0], 0.5, True, (8, 1, 1)),
    ],
)
def test_replicas_fit_the_nodes_with_room_for_one_more(
    settings, cpus, gpus, share, can_grow, wanted
):
    replicas = fit(Settings(**settings), cpus, gpus, share, True, can_grow)
    assert (replicas.most, replicas.threads, replicas.cpus) == wanted


@pytest.mark.parametrize(("settings", "share"), [({"min_replicas": 3}, 0), ({}, 0.5)])
def test_more_than_the_machine_has_is_refused(settings, share):
    with pytest.raises(KpaError, match="This machine has 2 CPUs and 0 GPUs, too few for"):
        fit(Settings(**settings), [2], [0], share, True, can_grow=False)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1"])
def test_listening_beyond_loopback_needs_a_key_or_consent(host, monkeypatch):
    monkeypatch.setenv("KPA_RAY_API_KEY", " ")
    with pytest.raises(KpaError, match="no API key is set"):
        check_exposure(host, ApiKey.from_environment(), allow_no_key=False)
    check_exposure(host, None, allow_no_key=True)
    monkeypatch.setenv("KPA_RAY_API_KEY", "key")
    check_exposure(host, ApiKey.from_environment(), allow_no_key=False)


def test_a_port_in_use_is_refused_and_no_ray_starts_unasked():
    with (
        socket.create_server(("127.0.0.1", 0), reuse_port=True) as other,
        pytest.raises(KpaError, match="in use"),
        serve("overlap", port=other.getsockname()[1]),
    ):
        pass
    with pytest.raises(KpaError, match="Ray is not running"):
        build(Settings())


@pytest.mark.parametrize("name", ["local.yaml", "gpu.yaml"])
def test_the_configs_are_valid_and_agree_with_the_command(name):
    text = (Path(__file__).parents[2] / "serve" / name).read_text()
    config = ServeDeploySchema.model_validate(yaml.safe_load(text))
    (application,) = config.applications
    assert (config.http_options.host, application.name) == ("127.0.0.1", APPLICATION)
    assert config.controller_options.runtime_env["env_vars"] == CONTROLLER_ENVIRONMENT
    assert bool(Settings(**application.args).gpus_per_worker) == (name == "gpu.yaml")
