from dataclasses import replace

import numpy as np
import pytest

from kpa_ray.corpus.pairing import Group
from kpa_ray.learning.worker_group import WorkerGroup
from kpa_ray.matchers.ensemble.combiner import combine
from kpa_ray.matchers.ensemble.gate import read_plausible, refine
from kpa_ray.matchers.manifest import Gate, Rivalry, Weights
from kpa_ray.matchers.protocol import Scores
from tests.evidence import scores

RIVALRY = Rivalry(member="a", duplicates=(2, 3), clause_weight=1, clause_chance=0.7)
SCREEN = Weights(members={"a": 1}, gap=0, bias=0, rivalry=RIVALRY)
GATE = Gate(member="b", refines="a", screen=SCREEN, opens_at=-2, width=1, share=0.5, veto=2)


def refined(screened, reads):
    """The evidence once a gated member has given the log-odds `reads` to all it was asked."""
    rows, columns = screened.evidence.shape
    group = Group(["argument"] * rows, ["key point"] * columns)

    def score(groups):
        return [scores(np.full((len(g.arguments), len(g.key_points)), reads)) for g in groups]

    (reading,) = read_plausible(score, [group], [{"a": screened}], [GATE])
    return refine({"a": screened}, GATE, reading)


def test_the_weight_fades_to_zero_at_the_gate():
    screened = scores([[-5], [-2], [-1.999], [-1.5], [-1], [0]])
    evidence = refined(screened, reads=4)["a"].evidence.ravel()
    assert evidence == pytest.approx([-5, -2, -1.996, -0.125, 1.5, 2], abs=1e-4)


def test_the_gated_member_can_veto_a_match():
    assert refined(scores([6]), reads=-4)["a"].evidence.item() == -2


def test_a_key_point_does_not_win_unread_when_its_rivals_are_rejected():
    screened = scores([9, 5, 2], likeness=0)
    assert (combine({"a": screened}, SCREEN)[0, 1:] < GATE.opens_at).all()
    assert refined(screened, reads=-6)["a"].evidence.tolist() == [[-4, -4, -4]]


@pytest.mark.parametrize(("reads", "compete"), [(1, False), (-1, True)])
def test_the_gated_member_can_veto_a_duplicate(reads, compete):
    evidence = refined(scores([1, 1], likeness=5), reads)
    assert (combine(evidence, SCREEN) < evidence["a"].evidence).all() == compete


def test_only_plausible_pairs_are_read_unless_exhaustive(gated, sample_train):
    groups = sample_train.pairing.groups()
    some, every = (
        np.concatenate([result.members["cross"].ravel() for result in matcher.score(groups)])
        for matcher in (gated, replace(gated, exhaustive=True))
    )
    alone = np.concatenate(
        [result.values.ravel() for result in gated.members["cross"].score(groups)]
    )
    read = np.isfinite(some)
    assert read.sum() / len(sample_train.pairing.arguments) == pytest.approx(2, abs=0.5)
    np.testing.assert_allclose(some[read], alone[read], atol=1e-4)
    np.testing.assert_allclose(every, alone, atol=1e-4)


def test_the_clauses_of_workers_shares_are_put_together(gated, sample_train):
    group, encoder = sample_train.pairing.groups()[0], gated.members["bi"]
    shares = [
        replace(group, arguments=WorkerGroup(rank, 3).share(group.arguments)) for rank in range(3)
    ]
    whole = encoder.score([group])[0].structure
    stacked = Scores.stack(encoder.score([replace(group, arguments=[]), *shares])).structure
    assert stacked.owners.tolist() == whole.owners.tolist() != []
    np.testing.assert_allclose(stacked.shifts, whole.shifts, atol=1e-3)
