import pandas as pd
import pytest

from kpa_ray import Columns, KpaError
from kpa_ray.corpus.pairing import read_entries


def arguments(columns=None, topic=None, **table):
    return read_entries(pd.DataFrame(table), ["a key point"], columns, topic)[0]


@pytest.mark.parametrize("name", ["argument", "text", "Comment", "RESPONSE", "comment-body"])
def test_usual_names_of_the_text(name):
    (entry,) = arguments(id=["007"], year=["2020"], **{name: ["Hello"]})
    assert (entry.id, entry.text) == ("007", "Hello")


def test_a_codebook_of_themes():
    _, (entry,) = read_entries(["a"], pd.DataFrame({"id": ["T1"], "theme": ["Traffic"]}))
    assert (entry.id, entry.text) == ("T1", "Traffic")


def test_rows_without_ids_are_numbered():
    assert [entry.id for entry in arguments(text=["a", "", "b"])] == ["1", "2", "3"]


def test_columns_can_be_named_or_ignored():
    columns = Columns(argument="Q3", arg_id="who", topic="question", ignore=["stance"])
    (entry,) = arguments(columns, Q3=["a"], text=["b"], who=["x"], question=["Why?"], stance=["?"])
    assert (entry.id, entry.text, entry.topic, entry.stance) == ("x", "a", "Why?", 0)


def test_a_given_topic_fills_in_for_a_missing_column_only():
    assert arguments(topic="Given", text=["a"])[0].topic == "Given"
    assert arguments(topic="Given", text=["a"], topic_=["Own"])[0].topic == "Own"


def test_spellings_of_stance():
    stances = ["1", "+1", 1.0, "Pro", "-1", "against", None]
    assert [e.stance for e in arguments(text="a", stance=stances)] == [1, 1, 1, 1, -1, -1, 0]


def test_ids_may_repeat_across_topics():
    assert len(arguments(id=["1", "1"], text="a", Topic=["Cars", "Parks"])) == 2


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": ["x"], "b": ["y"]}, "no column 'argument'. It has: 'a', 'b'.*--argument-column"),
        ({"text": ["x"], "comment": ["y"]}, "several columns.*'text', 'comment'"),
        ({"id": ["7", "7"], "text": "x"}, "row 2 has the duplicate id '7', as on row 1"),
        ({"id": ["7", "7"], "text": "x", "Topic": ["Cars", " cars"]}, "duplicate id"),
        ({"id": ["7", ""], "text": "x"}, "row 2 has no id"),
        ({"text": ["x"], "stance": ["maybe"]}, "row 1 has the stance 'maybe'.*--ignore-column"),
        ({"text": []}, "has no rows"),
    ],
)
def test_bad_tables(table, message):
    with pytest.raises(KpaError, match=message):
        arguments(**table)


@pytest.mark.parametrize("role", ["argument", "arg_id", "key_point_id", "topic", "stance"])
def test_a_named_column_must_exist(role):
    with pytest.raises(KpaError, match="no column 'typo'"):
        arguments(Columns(**{role: "typo"}), text=["a"])


@pytest.mark.parametrize("source", [None, 3, {"text": ["a"]}, [["a", "b"]]])
def test_other_objects_are_refused(source):
    with pytest.raises(KpaError, match="must be a DataFrame, a path or a list of strings"):
        read_entries(source, ["a"])


def test_ignoring_takes_one_name_too_and_points_out_a_typo(caplog):
    assert arguments(Columns(ignore="stance"), text=["a"], stance=[1])[0].stance == 0
    assert not caplog.text
    arguments(Columns(ignore=["stanse"]), text=["a"], stance=[1])
    assert "Neither table has a column 'stanse'" in caplog.text


def test_rows_with_neither_id_nor_text_are_no_error():
    assert len(arguments(id=["1", "", ""], text=["a", "", ""], note=["", "Total", "Mean"])) == 3


def test_a_text_in_place_of_a_path():
    with pytest.raises(KpaError, match="not a usable path"):
        read_entries("word " * 80, ["a"])
