import numpy as np
import pandas as pd
import pytest

import kpa_ray
from kpa_ray.matchers.encoders.between_batches import between_batches
from kpa_ray.study.discovery.candidates import merit
from kpa_ray.study.discovery.coverage import Candidates, choose

THEMES = {
    "traffic": [
        "Traffic congestion is terrible.",
        "The roads are jammed with traffic every morning.",
        "Please fix the traffic congestion.",
        "I sit in traffic for an hour a day. It drives me mad.",
        "TOO MUCH TRAFFIC ON THE ROADS",
    ],
    "housing": [
        "Housing is too expensive.",
        "We need affordable housing.",
        "Nobody can afford housing here any more.",
        "Build cheaper housing. Write to me at jo@example.org about affordable housing.",
    ],
    "park": ["We need more parks.", "Please add more parks.", "There are too few parks."],
}
ANSWERS = [text for texts in THEMES.values() for text in texts]


def themes(summary):
    texts = summary.key_points["key_point"].str.lower()
    return [next(theme for theme in THEMES if theme in text) for text in texts]


def test_each_theme_is_found_once_and_names_its_answer(fast_model):
    summary = kpa_ray.summarize(ANSWERS, model=fast_model)
    assert sorted(themes(summary)) == sorted(THEMES)
    for row in summary.key_points.itertuples():
        assert row.key_point in ANSWERS[int(row.source_id) - 1]


def test_a_vague_sentence_is_not_listed_for_what_it_happens_to_cover():
    cover = np.array([[1, 0]] * 20 + [[0, 1]] * 4)
    merits = np.array([merit("Rents are too high."), merit("This is a big issue.")])
    offer = Candidates(cover, np.ones(24), merits, np.zeros((2, 2), dtype=bool), given=0)
    assert choose(offer, None, 24) == [0]


def test_the_order_of_the_rows_does_not_matter(fast_model):
    first, second = (kpa_ray.summarize(a, model=fast_model) for a in (ANSWERS, ANSWERS[::-1]))
    columns = ["key_point_id", "key_point", "count"]
    pd.testing.assert_frame_equal(first.key_points[columns], second.key_points[columns])


def test_new_key_points_come_from_what_the_given_ones_leave(fast_model):
    given = pd.DataFrame({"key_point_id": ["kp_7"], "key_point": ["There is too much traffic"]})
    summary = kpa_ray.summarize(ANSWERS, given, fast_model, discover=1)
    assert themes(summary) == ["traffic", "housing"]
    assert summary.key_points["key_point_id"].tolist() == ["kp_7", "kp_8"]


def test_each_topic_and_stance_gets_its_own_and_they_give_the_same_counts_again(
    sample, fast_model, tmp_path
):
    answers = sample / "arguments_test.csv"
    found = kpa_ray.summarize(answers, model=fast_model, discover=2, out=tmp_path / "out")
    assert found.key_points.groupby(["topic", "stance"]).size().tolist() == [2] * 4
    again = kpa_ray.summarize(answers, found.folder / "key_points.csv", fast_model)
    by_id = [each.key_points.set_index("key_point_id").sort_index() for each in (found, again)]
    pd.testing.assert_frame_equal(*by_id)


def test_sentences_are_encoded_once_and_then_forgotten(fast_model):
    def tokens(work):
        with between_batches((read := []).append):
            work()
        return sum(read)

    key_points = kpa_ray.summarize(ANSWERS, model=fast_model).key_points
    discovering = tokens(lambda: kpa_ray.summarize(ANSWERS, model=fast_model))
    matching = tokens(lambda: kpa_ray.summarize(ANSWERS, key_points, fast_model))
    assert 0 < discovering < 1.5 * matching


@pytest.mark.parametrize("model", ["overlap", "fast"])
@pytest.mark.parametrize(
    ("answers", "counts"),
    [
        (["Traffic is terrible"], [1]),
        (["Traffic is terrible"] * 50, [50]),
        (["Traffic is terrible", "We need more parks", "Rents are too high"], [1, 1, 1]),
        (["Traffic"], [1]),
        (["jo@example.org"], []),
    ],
)
def test_very_little_input(fast_model, tmp_path, model, answers, counts):
    model = fast_model if model == "fast" else model
    summary = kpa_ray.summarize(answers, model=model, out=tmp_path / "out")
    assert summary.key_points["count"].tolist() == counts
    assert ("no key points" in (summary.folder / "report.html").read_text("utf-8")) == (not counts)


def test_nothing_matched_is_said_in_the_report(summarize, tmp_path):
    out = summarize(["Stamps are fun"], by=[], out=tmp_path / "out").folder
    assert "No answer matched" in (out / "report.html").read_text("utf-8")


def test_a_broad_first_choice_gives_way_to_a_sharper_one():
    cover = np.array([[0.6, 1, 0]] * 5 + [[0.6, 0, 1]] * 4)
    offer = Candidates(cover, np.ones(9), np.ones(3), np.zeros((3, 3), dtype=bool), given=0)
    assert choose(offer, 1, 9) == [0]
    assert sorted(choose(offer, 2, 9)) == [1, 2]


@pytest.mark.parametrize(
    "worse",
    [
        "It is far too high.",
        "And taxes are too high.",
        "Why are property taxes so high?",
        "TAXES",
        "Taxes,, are too high.",
        "My property taxes are too high.",
        "Property taxes are too high, roads are bad and the buses that we do have never come.",
    ],
)
def test_a_short_plain_claim_is_the_best_candidate(worse):
    assert merit("Property taxes are too high.") > 1.05 * merit(worse)
