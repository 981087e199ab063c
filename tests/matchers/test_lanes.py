from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kpa_ray import load
from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.backends.lanes import in_lanes
from kpa_ray.matchers.encoders import batching
from kpa_ray.matchers.encoders.between_batches import between_batches
from tests import town


def test_each_lane_has_one_thread_and_other_threads_keep_theirs(threads):
    threads(3)
    assert list(in_lanes(lambda _: torch.get_num_threads(), range(9))) == [1] * 9
    with ThreadPoolExecutor(1) as later:
        assert later.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


def test_a_fault_reaches_the_caller_and_ends_the_work(threads):
    threads(2)
    begun = []
    with pytest.raises(ZeroDivisionError):
        list(in_lanes(lambda item: begun.append(item) or 1 / 0, range(100)))
    assert len(begun) < 10


def test_scores_are_those_of_one_thread_even_if_a_caller_cuts_in(threads):
    fast_model = load("fast")
    texts = [f"{text}, since {1900 + n}" for n, text in enumerate(town.survey(150)[0]["text"])]
    group = Group(texts, ["Traffic is bad", "Rents are high"])
    threads(1)
    (alone,) = fast_model.matcher.score([group])
    threads(2)
    inner = []

    def cut_in(tokens):
        with between_batches(lambda tokens: None):
            inner.extend(fast_model.matcher.score([Group(texts[:20], group.key_points)]))

    with between_batches(cut_in):
        (outer,) = fast_model.matcher.score([group])
    assert outer.values == pytest.approx(alone.values, abs=0.02)
    assert len(inner) > 1 and inner[0].values == pytest.approx(alone.values[:20], abs=0.02)


@given(st.lists(st.integers(2, 512), min_size=1, max_size=300), st.integers(2, 8))
def test_equal_batches_hold_each_input_once_and_stay_small(lengths, lanes):
    batches = list(batching.equal(lengths, lanes))
    assert all(batches)
    assert sorted(at for batch in batches for at in batch) == list(range(len(lengths)))
    assert max(sum(lengths[at] for at in batch) for batch in batches) <= 512 + max(lengths)


def test_each_lane_gets_as_much_to_do():
    assert list(map(len, batching.equal([20] * 60, 2))) == [15, 15, 15, 15]
