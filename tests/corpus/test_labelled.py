import shutil

import numpy as np
import pandas as pd
import pytest

from kpa_ray.corpus.labels.datasets import read_split
from kpa_ray.corpus.labels.pair_tables import build_split
from kpa_ray.corpus.labels.sample import write_sample
from kpa_ray.errors import KpaError

ARGUMENTS = pd.DataFrame({"arg_id": ["01", "1"], "argument": ["a", "b"], "stance": [1, 1]})
KEY_POINTS = pd.DataFrame({"id": ["k", "m", "n"], "key_point": "x", "stance": [1, 1, -1]})


def split_with(*rows):
    labels = pd.DataFrame(rows, columns=["arg_id", "key_point_id", "label"])
    return build_split("dev", ARGUMENTS, KEY_POINTS, labels)


def test_missing_and_blank_labels_are_undecided():
    split = split_with(("01", "k", 1), ("1", "k", "no"), ("1", "m", None))
    matrix = split.label_matrix(split.pairing.blocks[0])
    np.testing.assert_array_equal(matrix, [[1, np.nan], [0, np.nan]])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("001", "k", 1), "row 2 has a label for the unknown argument id '001'"),
        (("1", "z", 1), "row 2 has a label for the unknown key point id 'z'"),
        (("1", "m", 2), "row 2 has the label '2'"),
        (("1", "k", 0), "row 2 contradicts an earlier label"),
    ],
)
def test_bad_labels(row, message):
    with pytest.raises(KpaError, match=message):
        split_with(("1", "k", 1), row)


def test_labels_across_stances_are_reported(caplog):
    assert split_with(("1", "k", 1), ("1", "n", 0)).labels == {(1, 0): True}
    assert "Ignored 1 label of pairs that differ" in caplog.text


def test_ids_that_repeat_across_topics():
    arguments = pd.DataFrame({"id": ["1", "1"], "text": "a", "topic": ["Cars", "Parks"]})
    labels = pd.DataFrame({"arg_id": ["1"], "key_point_id": "k", "label": 1})
    distinct, repeated = arguments.assign(id=["j", "k"]), arguments.assign(id="k")
    assert build_split("s", arguments, distinct, labels).labels == {(1, 1): True}
    assert build_split("s", arguments, repeated, labels.assign(topic="parks")).labels == {
        (1, 1): True
    }
    with pytest.raises(KpaError, match="occur in several topics"):
        build_split("s", arguments, repeated, labels)
    with pytest.raises(KpaError, match="the topic 'Cars' has no pair of the ids '1' and 'k'"):
        build_split("s", arguments, distinct, labels.assign(topic="Cars"))


def test_a_missing_table_is_named(sample, tmp_path):
    with pytest.raises(KpaError, match=r"no arguments_val\.csv.*there: train, dev, test"):
        read_split(sample, "val")
    with pytest.raises(KpaError, match="nowhere is not a folder"):
        read_split(tmp_path / "nowhere", "dev")


def test_the_hash_follows_the_content_and_not_the_format(sample, sample_dev, tmp_path):
    for path in sample.glob("*_dev.csv"):
        pd.read_csv(path).to_parquet(tmp_path / f"{path.stem}.parquet")
    assert read_split(tmp_path, "dev").digest() == sample_dev.digest()
    assert split_with(("1", "k", 1)).digest() != split_with(("1", "k", 0)).digest()


def test_the_sample_is_split_by_topic(sample):
    splits = [read_split(sample, name).pairing for name in ("train", "dev", "test")]
    topics = [{entry.topic for entry in split.arguments} for split in splits]
    assert len(set.union(*topics)) == sum(map(len, topics)) >= 6
    assert len({entry.text for split in splits for entry in split.arguments}) >= 300
    assert not any(split.skipped_arguments or split.skipped_key_points for split in splits)


def test_the_sample_replaces_itself_but_not_other_data(sample, tmp_path):
    write_sample(tmp_path / "copy")
    write_sample(tmp_path / "copy", overwrite=True)
    assert read_split(tmp_path / "copy", "dev").labels
    own = shutil.copytree(sample, tmp_path / "own")
    (own / "labels_train.csv").write_text("our own labels")
    with pytest.raises(KpaError, match="did not write"):
        write_sample(own, overwrite=True)
