from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kpa_ray
from kpa_ray.corpus.pairing import Group

ARGUMENTS = pd.DataFrame(
    [
        ("a", "Noise keeps me awake", "Cars"),
        ("b", "More trees please", "Parks"),
        ("c", "", "Cars"),
        ("d", "Fumes and noise", "Cars"),
        ("e", "Too slow", "Boats"),
        ("f", "No opinion", "Cars"),
    ],
    columns=["id", "text", "topic"],
)
KEY_POINTS = pd.DataFrame(
    [("1", "Noise", "Cars"), ("1", "Trees", "Parks"), ("2", "Parking", "Cars")],
    columns=["id", "theme", "topic"],
)


@pytest.fixture(scope="module")
def result():
    return kpa_ray.match(ARGUMENTS, KEY_POINTS, "overlap")


def test_pairs_are_in_input_order(result):
    rows = result.pairs[["arg_id", "key_point", "score", "match"]].values.tolist()
    assert rows == [
        ["a", "Noise", 1, True],
        ["a", "Parking", 0, False],
        ["b", "Trees", 1, True],
        ["d", "Noise", 1, True],
        ["d", "Parking", 0, False],
        ["f", "Noise", 0, False],
        ["f", "Parking", 0, False],
    ]


def test_counts_shares_and_quotes(result):
    assert result.key_points[["key_point", "count", "share", "best_quote"]].values.tolist() == [
        ["Noise", 2, 2 / 3, "Noise keeps me awake"],
        ["Trees", 1, 1, "More trees please"],
        ["Parking", 0, 0, ""],
    ]


def test_every_row_is_accounted_for(result):
    assert (result.arguments_read, result.arguments_scored, result.arguments_matched) == (6, 4, 3)
    assert result.skipped[["id", "place", "reason"]].values.tolist() == [
        ["c", "arguments, row 3", "empty text"],
        ["e", "arguments, row 5", "no key points for its topic and stance"],
    ]


def test_key_points_without_a_topic_are_counted_within_each():
    counts = kpa_ray.match(ARGUMENTS, ["Noise"], "overlap").key_points
    assert counts[["topic", "count"]].values.tolist() == [["Cars", 2], ["Parks", 0], ["Boats", 0]]


def test_large_inputs_are_scored_in_chunks_with_the_same_result():
    arguments, key_points = [f"text {n}" for n in range(3000)], ["a", "b", "c"]
    model, progress = kpa_ray.load("random"), []
    pairs = kpa_ray.match(
        arguments, key_points, model, on_progress=lambda *p: progress.append(p)
    ).pairs
    (whole,) = model.matcher.score([Group(arguments, key_points)])
    np.testing.assert_array_equal(pairs["score"], whole.values.ravel())
    assert len(progress) > 2 and progress[-1] == (9000, 9000)


def test_cuts_are_counted(caplog):
    result = kpa_ray.match(["short", "traffic " * 500], ["Traffic", "Rents"], "fast")
    assert result.arguments_cut == 1
    assert "Cut 1 argument" in caplog.text


def test_paths_may_start_at_home(tmp_path, monkeypatch, write):
    monkeypatch.setenv("HOME", str(tmp_path))
    write("a.csv", "text\nNoise\n")
    kpa_ray.match("~/a.csv", ["Noise"], "random", out="~/pairs.csv")
    assert (tmp_path / "pairs.csv").is_file()


def test_the_example_in_the_manual():
    page = (Path(__file__).parents[1] / "docs" / "python.md").read_text("utf-8")
    names = {}
    exec(page.split("```python quick")[1].split("```")[0], names)
    assert names["result"].pairs["match"].tolist() == [True, False, False, True]
