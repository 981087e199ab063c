"""The one `count`, against sets of arguments counted by hand."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kpa_ray
from kpa_ray.corpus.codebook import KeyPoint
from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.pairing import pair_some
from kpa_ray.matchers.random import RandomMatcher
from kpa_ray.matchers.scoring import score_pairing, scored_pairs
from kpa_ray.study.count import Base, add_counts, count

KEY_POINTS = [
    KeyPoint("a", "Pro", "T", 1, ""),
    KeyPoint("b", "Con", "T", -1, "", parent_id="c"),
    KeyPoint("c", "Either", "T", 0, ""),
    KeyPoint("d", "Elsewhere", "U", 0, ""),
]
ROWS = st.lists(
    st.tuples(st.text("xyz", min_size=1), st.sampled_from("TUV"), st.sampled_from([1, 0, -1])),
    min_size=1,
    max_size=12,
)


def counted(rows, base):
    arguments = [Entry("", text, topic, stance, "") for text, topic, stance in rows]
    pairing = pair_some(arguments, KEY_POINTS, by_topic=True)
    pairs = scored_pairs(pairing, score_pairing(RandomMatcher(), pairing))
    groups = [text[0] for text, _, _ in rows]
    return pairs, count(pairs, arguments, KEY_POINTS, 0.5, base, as_codebook=True, groups=groups)


@settings(max_examples=40)
@given(first=ROWS, second=ROWS, base=st.sampled_from([Base.SCORED, Base.ANSWERS]))
def test_the_counts_of_parts_add_up_to_those_of_the_whole(first, second, base):
    rows = first + second
    pairs, whole = counted(rows, base)
    added = add_counts(counted(first, base)[1], counted(second, base)[1])
    pd.testing.assert_frame_equal(added, whole, check_dtype=False)
    for row in whole.itertuples():
        group = {at for at, (text, _, _) in enumerate(rows) if text[0] == row.group}
        own = pairs[pairs["key_point"] == row.key_point]
        family = pairs[pairs["key_point"].isin([1, 2])] if row.key_point == 2 else own
        topic = {at for at in group if rows[at][1] == KEY_POINTS[row.key_point].topic}
        assert row.base == len(group & {*own["argument"]} if base is Base.SCORED else topic)
        assert row.count == len(group & {*own.query("score >= 0.5")["argument"]})
        assert row.family_count == len(group & {*family.query("score >= 0.5")["argument"]})


def test_with_stances_each_command_names_its_own_base():
    answers = pd.DataFrame({"text": ["Cars pollute", *["Stamps"] * 39], "stance": [1, -1] * 20})
    book = pd.DataFrame({"key_point": ["Cars pollute"], "stance": 1})
    columns = ["count", "base", "share", "base_name"]
    found = [
        command(answers, book, "overlap").key_points[columns].iloc[0].tolist()
        for command in (kpa_ray.match, kpa_ray.summarize)
    ]
    assert found == [
        [1, 20, pytest.approx(0.05), "arguments scored against the key point"],
        [1, 40, pytest.approx(0.025), "answers to the topic"],
    ]


def test_contact_details_do_not_make_match_and_summarize_differ(fast_model):
    answers = ["Mail jo@example.org about the buses. They are late", "512-555-0143"]
    book = ["Buses are late", "Contact me by phone or e-mail"]
    summary = kpa_ray.summarize(answers, book, fast_model, threshold=1e-9)
    pairs = kpa_ray.match(answers, book, fast_model, sentences=True).pairs
    assert summary.matches["score"].tolist() == pytest.approx(pairs["score"].tolist(), abs=1e-5)
    assert pairs["sentence"].iloc[-1] == "512-555-0143"
