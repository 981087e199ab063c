import threading
from dataclasses import dataclass, field

import pytest

from kpa_ray.corpus.pairing import Group
from kpa_ray.matchers.encoders.between_batches import batch_done
from kpa_ray.matchers.overlap import OverlapMatcher
from kpa_ray.serve.batcher import Batcher, ScoringFailed
from kpa_ray.serve.chunks import Chunk


@dataclass
class Watched:
    """Token overlap, which notes its batches and holds the first one until it is let go."""

    batches: list = field(default_factory=list)
    finished: list = field(default_factory=list)
    has_begun: threading.Event = field(default_factory=threading.Event)
    may_go_on: threading.Event = field(default_factory=threading.Event)

    def score(self, groups):
        names = [group.arguments[0] for group in groups]
        self.batches.append(names)
        self.has_begun.set()
        assert self.may_go_on.wait(60)
        batch_done(10)
        if "poison" in names:
            raise ValueError("poison is a user's text")
        self.finished += names
        return OverlapMatcher().score(groups)


@pytest.fixture
def busy():
    """A batcher with a budget of 100 tokens, in the middle of a chunk of that size."""
    matcher = Watched()
    batcher = Batcher(lambda: matcher, 100)

    def submit(name, tokens, request=None):
        return batcher.submit(request or name, Chunk([Group([name], ["apple"])], [0], tokens))

    first = submit("first", 100)
    assert matcher.has_begun.wait(60)
    yield matcher, submit, first
    batcher.close()


def finish(matcher, futures):
    matcher.may_go_on.set()
    return [future.result(60) for future in futures]


def test_what_waits_is_batched_up_to_the_budget_and_each_gets_its_own_scores(busy):
    matcher, submit, _ = busy
    sizes = {"apple": 40, "pear": 40, "plum": 40, "huge": 900}
    results = finish(matcher, [submit(*each) for each in sizes.items()])
    assert matcher.batches[1:] == [["apple", "pear"], ["plum"], ["huge"]]
    assert [result.scores[0].values.item() for result in results] == [1, 0, 0, 0]
    assert [result.batch and result.batch.tokens for result in results] == [80, None, 40, 900]


def test_requests_take_turns(busy):
    matcher, submit, _ = busy
    finish(matcher, [submit(name, 100, name[0]) for name in ("a1", "a2", "a3", "b1", "b2")])
    assert matcher.finished == ["first", "a1", "b1", "a2", "b2", "a3"]


def test_a_small_chunk_is_scored_in_the_middle_of_a_large_batch(busy):
    matcher, submit, _ = busy
    finish(matcher, [submit("medium", 50), submit("small", 10)])
    assert matcher.finished == ["small", "first", "medium"]


def test_cancelled_work_is_dropped_whether_waiting_or_begun(busy):
    matcher, submit, first = busy
    assert first.cancel() and submit("dropped", 50).cancel()
    finish(matcher, [submit("wanted", 50)])
    assert (matcher.batches, matcher.finished) == ([["first"], ["wanted"]], ["wanted"])


def test_a_failure_stays_with_its_chunk_and_quotes_nothing(busy):
    matcher, submit, _ = busy
    before, poison, after = (submit(name, 30) for name in ("apple", "poison", "pear"))
    assert [each.scores[0].values.item() for each in finish(matcher, [before, after])] == [1, 0]
    with pytest.raises(ScoringFailed, match=r"^ValueError$"):
        poison.result(60)


def test_the_thread_that_scores_loads_the_model_and_a_failure_reaches_the_caller():
    threads = []

    class Noting(OverlapMatcher):
        def __init__(self):
            super().__init__()
            threads.append(threading.current_thread())

        def score(self, groups):
            threads.append(threading.current_thread())
            return super().score(groups)

    batcher = Batcher(Noting, 100)
    batcher.submit("", Chunk([Group(["apple"], ["apple"])])).result(60)
    batcher.close()
    assert threads[0] is threads[1] is not threading.current_thread()
    with pytest.raises(ZeroDivisionError):
        Batcher(lambda: 1 / 0, 100)
