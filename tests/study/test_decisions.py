"""A person's labels: how they come in, and that they hold."""

import pandas as pd
import pytest

import kpa_ray
from kpa_ray import KpaError, recount
from tests import town


def labels(*rows):
    return pd.DataFrame(rows, columns=["arg_id", "key_point_id", "label"])


def by_person(summary):
    found = summary.matches.query("decided_by == 'person'")
    return sorted(zip(found["arg_id"], found["key_point"], strict=True))


def counted(summary, key_point):
    return summary.matches.loc[summary.matches["key_point"] == key_point, "arg_id"].tolist()


@pytest.fixture
def study(summarize, tmp_path):
    checked = labels(("a5", "traffic", 1), ("a2", "traffic", 0), ("a3", "rent", 1))
    return summarize(out=tmp_path / "study", checked=checked).folder


def test_decisions_outrank_the_model_through_every_change(study, key_points):
    decided = [("a3", "High rents"), ("a5", "Terrible traffic")]
    for change in (
        {"threshold": 1},
        {"threshold": 0.01, "teach": False},
        {"model": "random", "teach": True},
        {
            "add": pd.DataFrame({"id": ["a5"], "text": "Nice trees"}),
            "model": "overlap",
            "reset": True,
        },
        {"key_points": key_points["key_point"].tolist()[::-1]},
    ):
        summary = recount(study, **change)
        assert by_person(summary) == decided and "a2" not in counted(summary, "Terrible traffic")
    summary = recount(study, key_points=summary.key_points.replace("Terrible traffic", "Jams"))
    assert by_person(summary) == [("a3", "High rents"), ("a5", "Jams")]
    assert "decided by a person" in (study / "report.html").read_text("utf-8")
    written = pd.read_csv(study / "decisions.csv", dtype=str).set_index("arg_id")
    assert written.loc["a2", ["Jams", "High rents"]].tolist() == ["0", "?"]


def test_decisions_follow_a_merge_and_come_back_out_of_it(study, key_points):
    merged = recount(study, key_points=key_points.assign(merged_into=["", "traffic", ""]))
    assert merged.key_points["key_point_id"].tolist() == ["traffic", "bus"]
    assert by_person(merged) == [("a3", "Terrible traffic"), ("a5", "Terrible traffic")]
    # That a2 is not about traffic leaves open whether it is about rents.
    assert merged.decisions["arg_id"].tolist() == ["a3", "a5"]
    again = recount(study, key_points=key_points)
    assert by_person(again) == [("a3", "High rents"), ("a5", "Terrible traffic")]
    with pytest.raises(KpaError, match="merged into the id 'x'"):
        recount(study, key_points=key_points.assign(merged_into=["x", "", ""]))


def test_a_deleted_key_point_keeps_its_decisions_to_itself(summarize, tmp_path):
    book = pd.DataFrame({"key_point_id": ["kp_1", "kp_2"], "key_point": ["High rents", "Parks"]})
    study = summarize(given=book, out=tmp_path / "s", checked=labels(("a5", "kp_2", 1))).folder
    other = book.assign(key_point_id=["kp_1", ""], key_point=["High rents", "Noise"])
    assert by_person(recount(study, key_points=other)) == []
    assert by_person(recount(study, key_points=["Noise", "Trees", "parks"])) == [("a5", "parks")]


def test_a_later_label_overrules_an_earlier_one(study):
    assert by_person(recount(study, checked=labels(("a5", "traffic", 0)))) == [("a3", "High rents")]


def test_overwrite_discards_no_decision(study, summarize):
    with pytest.raises(KpaError, match="decisions on 3 answers"):
        summarize(out=study, overwrite=True)
    assert len(recount(study, overwrite=True, reset=True).decisions) == 3


FORMS = {
    "labels": "arg_id,key_point_id,label\na2,traffic,0\na2,rent,0\na2,bus,no\na5,traffic,1\n"
    "a5,rent,yes\na5,bus,0\n",
    "codes": "id;codes\na2;none\na5;terrible traffic|rent\n",
    "commas": 'ID,Codes\na2,\na5,"traffic, rent"\n',
    "numbered": "id,code 1,code 2\na2,,\na5,traffic,rent\n",
    "ticks": "My coding\n\nid,Terrible traffic,RENT,Late buses,note\na2,,,,hm\na5,x,✓,,\n",
    "zeros": "arg_id,traffic,rent,bus\na2,0,0,0\na5,1,1,0\na1,,,\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_decisions(summarize, write, form):
    found = summarize(checked=write("coded.csv", FORMS[form])).decisions
    assert found[
        ["arg_id", "Terrible traffic", "High rents", "Late buses"]
    ].to_numpy().tolist() == [
        ["a2", 0, 0, 0],
        ["a5", 1, 1, 0],
    ]


def test_answers_may_be_named_by_their_text(summarize):
    checked = pd.DataFrame(
        {"argument": ["traffic is TERRIBLE"], "key_point": "High rents", "label": 1}
    )
    assert by_person(summarize(checked=checked)) == [("a2", "High rents"), ("a3", "High rents")]


def test_faults_are_reported_by_row_and_nothing_is_taken(study, write):
    rows = "a1,bus,1", "a9,bus,1", "a1,tram,1", "a1,bus,0"
    with pytest.raises(KpaError) as raised:
        recount(study, checked=write("l.csv", "\n".join(["arg_id,key_point_id,label", *rows])))
    for problem in (
        "line 3 has the unknown answer id 'a9'",
        "line 4 has 'tram', which is the id or text of no key point",
        "line 5 contradicts",
    ):
        assert problem in str(raised.value)
    assert len(recount(study).decisions) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("arg_id,argument,codes\na1,x,rent\na5,I collect stamps,\n", "'a1' with another text"),
        ("arg_id,key_point_id,key_point,match\na1,bus,High rents,1\n", "which is another's"),
        ("arg_id,traffic,No key point\na1,x,x\n", "under 'No key point' and under a key point"),
        ("arg_id,traffic\na1,perhaps\n", "'perhaps' under 'traffic'"),
        ("arg_id,traffic\na1,\n", "has no label"),
        ("who,traffic\nann,x\n", "does not say which answers"),
    ],
)
def test_what_could_be_misread_is_refused(summarize, write, content, message):
    with pytest.raises(KpaError, match=message):
        summarize(checked=write("coded.csv", content))


def test_a_person_can_place_what_no_model_is_asked_about(summarize, answers, key_points):
    book = pd.concat([key_points, pd.DataFrame({"key_point_id": ["o"], "key_point": "Other"})])
    checked = labels(("a6", "rent", 1), ("a5", "o", 0), ("a2", "o", 1), ("a3", "bus", 1))
    summary = summarize(
        answers.assign(stance=1), book.assign(stance=[1, 1, -1, 0]), checked=checked
    )
    assert by_person(summary) == [("a2", "Other"), ("a3", "Late buses"), ("a6", "High rents")]
    assert summary.answers == 6 and counted(summary, "Other") == ["a2", "a4"]


def test_a_filter_changes_no_taught_score(tmp_path):
    answers, truth = town.survey(80)
    options = {"model": "overlap", "checked": town.as_labels(truth[:40])}
    whole = kpa_ray.summarize(answers, town.CODEBOOK, **options)
    part = kpa_ray.summarize(answers, town.CODEBOOK, where="area=north", **options)
    assert whole.is_taught and part.model.fingerprint == whole.model.fingerprint


def test_an_edited_matches_file_is_read_in_place(summarize, tmp_path):
    path = summarize(out=tmp_path / "study").folder / "matches.csv"
    table = pd.read_csv(path)
    table.loc[table["arg_id"] == "a2", "match"] = False
    added = pd.DataFrame({"arg_id": ["a5"], "key_point": "High rents", "match": "yes"})
    pd.concat([table, added]).to_csv(path, index=False)
    with pytest.raises(KpaError, match="Pass it as --checked"):
        recount(path.parent)
    summary = recount(path.parent, checked=path)
    assert len(by_person(summary)) == len(table) and ("a5", "High rents") in by_person(summary)
    assert summary.decisions.set_index("arg_id").loc["a5", "Late buses"] == "?"


def test_rows_that_were_only_shown_are_no_decisions(tmp_path, caplog):
    study = kpa_ray.summarize(town.survey(500)[0], town.CODEBOOK, "overlap", out=tmp_path / "s")
    table = study.matches.assign(match=[False] * 5 + [True] * (len(study.matches) - 5))
    table.loc[7, "decided_by"] = "JS"
    # A row that is pointed at another key point keeps its score, but is the person's own.
    table.loc[9, ["key_point_id", "key_point"]] = "park", "More parks"
    summary = recount(study.folder, checked=table)
    assert "left as they were for unread" in caplog.text
    assert by_person(summary) == sorted(
        map(tuple, table.loc[[7, 9], ["arg_id", "key_point"]].values)
    )


def test_a_row_number_that_has_moved_on_does_not_take_the_decision(summarize):
    checked = pd.DataFrame({"arg_id": [2], "argument": "Аренда высокая", "codes": "rent"})
    found = summarize(["Аренда высокая", "Пробки"], checked=checked).decisions
    assert found["argument"].tolist() == ["Аренда высокая"]


def test_other_is_only_for_answers_without_a_key_point(summarize, key_points, tmp_path):
    book = pd.concat([key_points, pd.DataFrame({"key_point_id": ["o"], "key_point": "Other"})])
    coded = pd.DataFrame({"arg_id": ["a2"], "codes": "none"})
    summary = summarize(given=book, checked=coded, out=tmp_path / "study")
    assert by_person(summary) == [("a2", "Other")]
    assert by_person(recount(summary.folder, checked=labels(("a2", "bus", 1)))) == [
        ("a2", "Late buses")
    ]


def test_a_cleared_cell_is_pointed_out(study, caplog):
    recount(
        study,
        checked=pd.read_csv(study / "decisions.csv", dtype=str).replace({"High rents": {"1": "?"}}),
    )
    assert "leaves 'High rents' open, so the earlier yes stands" in caplog.text
