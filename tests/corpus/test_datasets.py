"""One table of labelled pairs, wherever the three tables go."""

import pandas as pd
import pytest

import kpa_ray
from kpa_ray.corpus.labels import statistics
from kpa_ray.corpus.labels.datasets import read_split
from kpa_ray.corpus.labels.splitting import read_train_and_dev


def pairs_of(folder, split):
    arguments, key_points, labels = (
        pd.read_csv(folder / f"{name}_{split}.csv")
        for name in ("arguments", "key_points", "labels")
    )
    pairs = arguments.merge(key_points).merge(labels, how="left").fillna({"label": -1})
    return pairs[["topic", "argument", "key_point", "stance", "label"]]


def test_evaluate_gives_the_same_figures(sample, tmp_path):
    pairs = pairs_of(sample, "test")
    pairs.to_csv(tmp_path / "pairs_test.csv", index=False)
    expected = kpa_ray.evaluate(sample, "test", model="overlap")
    for data in (pairs, tmp_path, tmp_path / "pairs_test.csv"):
        found = kpa_ray.evaluate(data, "test", model="overlap")
        assert (found.map, found.f1) == (expected.map, expected.f1)


def test_a_column_may_name_the_splits(sample, tmp_path):
    path = tmp_path / "pairs.parquet"
    pd.concat(pairs_of(sample, n).assign(split=n) for n in ("dev", "train")).to_parquet(path)
    assert {n: each.arguments for n, each in statistics.check(path).items()} == {
        "train": 201,
        "dev": 40,
    }
    assert [len(split.pairing.arguments) for split in read_train_and_dev(path)] == [201, 40]
    with pytest.raises(kpa_ray.KpaError, match=r"no split 'test'\. Splits there: dev, train"):
        read_split(path, "test")


def test_for_training_a_table_without_splits_is_divided(sample, tmp_path):
    pairs_of(sample, "train").to_csv(tmp_path / "pairs.csv", index=False)
    train, dev = (
        {e.text for e in s.pairing.arguments} for s in read_train_and_dev(tmp_path / "pairs.csv")
    )
    assert (len(train), len(dev), train & dev) == (161, 40, set())
