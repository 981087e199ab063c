import time

import pytest
import torch

from kpa_ray import load
from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.backends.crowding import Crowding
from kpa_ray.matchers.encoders import encoder


def threads_of(crowding, batches):
    return list(crowding.run(lambda _: torch.get_num_threads(), range(batches)))


def test_threads_that_run_freely_are_all_used(threads):
    threads(4)
    crowding = Crowding()
    crowding.record(seconds=1, running_seconds=0.95)
    assert threads_of(crowding, 1) == [4]


def test_one_short_wait_is_no_crowding(threads):
    threads(4)
    crowding = Crowding()
    crowding.record(seconds=0.02, running_seconds=0)
    crowding.record(seconds=0.2, running_seconds=0.2)
    assert threads_of(crowding, 1) == [4]


@pytest.mark.parametrize("count, expected", [(1, 1), (2, 1), (5, 2)])
def test_threads_that_are_kept_waiting_are_halved(threads, count, expected):
    threads(count)
    crowding = Crowding()
    list(crowding.run(time.sleep, [0.25]))
    assert threads_of(crowding, 2) == [expected] * 2
    assert torch.get_num_threads() == count


def test_all_threads_are_tried_again(threads):
    threads(2)
    assert threads_of(Crowding(seconds_to_next_trial=1e-9), 2) == [1, 2]


def test_scores_on_crowded_cores_are_the_same(threads, monkeypatch):
    threads(2)
    matcher = load("fast").matcher
    group = Group(["The buses never come on time"], ["Buses are late", "Rents are high"])
    monkeypatch.setattr(encoder, "in_turn", Crowding().run)
    (idle,) = matcher.score([group])
    crowding = Crowding(seconds_to_next_trial=1000)
    monkeypatch.setattr(encoder, "in_turn", crowding.run)
    (crowded,) = matcher.score([group])
    assert crowding.seconds_to_next_trial < 1000
    assert crowded.values == pytest.approx(idle.values, abs=1e-4)
