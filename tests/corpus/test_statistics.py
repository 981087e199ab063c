import shutil

import pandas as pd
import pytest

from kpa_ray.corpus.labels.pair_tables import build_split
from kpa_ray.corpus.labels.statistics import Lengths, Statistics, check, describe
from kpa_ray.errors import KpaError


def test_a_case_worked_by_hand():
    arguments = pd.DataFrame({"text": ["a", "bb", "ccccccccc", ""]})
    labels = pd.DataFrame(
        {"arg_id": [1, 1, 2, 3], "key_point_id": [1, 2, 1, 1], "label": [1, 1, 1, 0]}
    )
    split = build_split("s", arguments, pd.DataFrame({"text": ["k", "kkk"]}), labels)
    assert describe(split) == Statistics(
        topics=1,
        arguments=4,
        key_points=2,
        rows_skipped=1,
        pairs=6,
        matches=3,
        non_matches=1,
        undecided=2,
        arguments_without_match=2,
        arguments_with_several_matches=1,
        argument_length=Lengths(3, 1.5, 9),
        key_point_length=Lengths(2, 2, 3),
    )


def test_leaks_between_splits_are_pointed_out(sample, tmp_path, caplog):
    for path in sample.glob("*_dev.csv"):
        shutil.copy(path, tmp_path)
        (tmp_path / path.name.replace("dev", "train")).write_text(
            path.read_text("utf-8").upper(), "utf-8"
        )
    check(tmp_path)
    assert "train and dev share 1 topic: 'EMPLOYEES" in caplog.text
    assert "train and dev share 40 arguments" in caplog.text


def test_a_split_that_lacks_a_table_is_not_overlooked(sample, tmp_path):
    folder = shutil.copytree(
        sample, tmp_path / "data", ignore=shutil.ignore_patterns("labels_test*")
    )
    with pytest.raises(KpaError, match=r"no labels_test\.csv"):
        check(folder)


def test_argkp_has_the_statistics_that_the_paper_gives(public_data):
    splits = check(public_data / "argkp2021")
    sizes = [(split.topics, split.arguments, split.key_points) for split in splits.values()]
    assert sizes == [(24, 5583, 207), (4, 932, 36), (3, 723, 33)]
    train, dev = splits["train"], splits["dev"]
    assert train.pairs - train.undecided + dev.pairs - dev.undecided == 24_093
    lengths = [split.argument_length.mean for split in (train, dev)]
    lengths += [split.key_point_length.mean for split in (train, dev)]
    # The paper has 109 and 108 for arguments, which is their mean over the labelled pairs.
    assert [round(length) for length in lengths] == [111, 110, 52, 41]
