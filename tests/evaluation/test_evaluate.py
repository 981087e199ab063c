import json

import pandas as pd
import pytest

import kpa_ray

# Strict and relaxed: mAP, leaderboard mAP, precision, recall.
PUBLISHED = {
    "roberta-train": ".7702 .9400 .9154 .9794 .702 .927 .820 .572",
    "roberta-dev": ".6924 .9430 .8793 .9838 .567 .816 .799 .569",
    "roberta-test": ".7537 .9022 .9129 .9667 .490 .716 .741 .569",
    "bert-dev": ".4975 .8305 .7167 .9278 .397 .648 .802 .649",
    "bert-test": ".6648 .8552 .8269 .9400 .326 .526 .848 .721",
}

ARGUMENTS = pd.DataFrame({"id": list("abcd"), "text": "x", "topic": "Cars"})
KEY_POINTS = pd.DataFrame({"id": ["k", "m"], "text": "y", "topic": "Cars"})
LABELS = pd.DataFrame(
    # Undecided: a-k and d-m.
    [("a", "m", 0), ("b", "k", 1), ("b", "m", 0), ("c", "k", 0), ("c", "m", 1), ("d", "k", 0)],
    columns=["arg_id", "key_point_id", "label"],
)
PREDICTIONS = {
    "a": {"k": 7.0, "m": 0.5},
    "b": {"k": 0.8, "m": -1},
    "c": {"m": 0.4},
    "d": {"k": 0.1},
}


def judge(predictions=PREDICTIONS, arguments=ARGUMENTS, labels=LABELS):
    return kpa_ray.evaluate((arguments, KEY_POINTS, labels), predictions=predictions)


@pytest.mark.parametrize("name", PUBLISHED)
def test_the_papers_predictions_give_the_published_figures(public_data, name):
    predictions = public_data / "paper-predictions" / f"{name}.json"
    result = kpa_ray.evaluate(
        public_data / "argkp2021", name.split("-")[1], predictions=predictions
    )
    figures = [
        f"{value:.{digits}f}".removeprefix("0")
        for views, digits in [
            (result.map, 4),
            (result.leaderboard_map, 4),
            (result.precision, 3),
            (result.recall, 3),
        ]
        for value in (views.strict, views.relaxed)
    ]
    assert " ".join(figures) == PUBLISHED[name]


def test_share_error_lets_mistakes_cancel_within_a_key_point_only():
    # Of four arguments, k is counted 2 times and m once. Strictly each has 1 match, else 2.
    assert vars(judge().share_error) == {"strict": 1 / 8, "relaxed": 1 / 8, "average": 1 / 8}
    swapped = {"a": {"m": 1}, "d": {"m": 1}}
    assert judge(swapped).share_error.strict == (1 / 4 + 1 / 4) / 2


def test_the_interval_of_a_share_error_of_zero_starts_at_zero():
    arguments = pd.DataFrame({"id": range(200), "text": "x", "topic": "Cars"})
    labels = pd.DataFrame([(a, "km"[a % 2], 1) for a in range(200)], columns=LABELS.columns)
    result = judge({a: {"km"[a < 100]: 1} for a in range(200)}, arguments, labels)
    low, high = result.intervals["share_error"].strict
    assert result.share_error.strict == low == 0 < high


def test_a_case_worked_by_hand():
    figures = judge().to_dict()
    expected = {
        "map": (1 / 4, 1),
        "leaderboard_map": (1 / 2, 1),
        "precision": (1 / 3, 2 / 3),
        "recall": (1 / 2, 2 / 4),
        "f1": (2 / 5, 4 / 7),
    }
    for name, (strict, relaxed) in expected.items():
        views = {"strict": strict, "relaxed": relaxed, "average": (strict + relaxed) / 2}
        assert figures[name] == pytest.approx(views)


def test_unknown_ids_are_ignored_with_a_warning(caplog):
    extra = PREDICTIONS | {"b": {"zz": 9, **PREDICTIONS["b"]}, "nobody": {"k": 1}}
    assert judge(extra) == judge()
    assert "1 unknown key point: 'zz'" in caplog.text
    assert "1 unknown argument: 'nobody'" in caplog.text


def test_missing_predictions_are_counted(caplog):
    result = judge({"b": {"k": 0.8}})
    assert (result.arguments_without_prediction, result.map.strict) == (3, 0.25)
    assert "No prediction for 3 arguments" in caplog.text


def test_a_group_of_one_is_left_out_of_map(caplog):
    lone = pd.DataFrame({"id": ["e"], "text": "x", "topic": "Parks"})
    result = judge(arguments=pd.concat([ARGUMENTS, lone]))
    assert result.map == judge().map
    assert json.loads(json.dumps(result.to_dict()))["topics"]["Parks"]["map"]["strict"] is None
    assert "mAP leaves out 1 argument" in caplog.text


@pytest.mark.parametrize("label", [0, 1])
def test_labels_of_one_class_are_pointed_out(caplog, label):
    judge(labels=LABELS.assign(label=label))
    assert "labels are of one class only" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "not valid JSON"),
        ('{"a": {"k": 1, "k": 0}}', "'k' stands twice"),
        ("[1]", "wrong shape"),
        ('{"a": 0.5}', "wrong shape"),
        ('{"a": {"k": NaN}}', "argument 'a' has the score 'nan' for 'k'"),
        ('{"a": {"k": null}}', "finite numbers"),
        ('{"other": {"k": 1}}', "Check --data and --split"),
    ],
)
def test_bad_predictions(write, content, message):
    with pytest.raises(kpa_ray.KpaError, match=message):
        judge(write("p.json", content))


@pytest.mark.parametrize("name", ["p.json", "p.csv"])
def test_the_output_of_match_is_judged_like_its_model(sample, tmp_path, name):
    tables = sample / "arguments_test.csv", sample / "key_points_test.csv"
    kpa_ray.match(*tables, "overlap", out=tmp_path / name)
    from_file = kpa_ray.evaluate(sample, "test", predictions=tmp_path / name)
    assert from_file.topics == kpa_ray.evaluate(sample, "test", model="overlap").topics


def test_topics_add_up_and_have_wider_intervals(sample):
    result = kpa_ray.evaluate(sample, "train", model="overlap")
    topics = result.topics.values()
    assert result.map.strict == pytest.approx(sum(t.map.strict for t in topics) / len(topics))
    low, high = result.intervals["map"].strict
    assert low < result.map.strict < high
    widths = [t.intervals["map"].strict.high - t.intervals["map"].strict.low for t in topics]
    assert high - low < sum(widths) / len(widths)
