import pandas as pd
import pytest

from kpa_ray import KpaError, recount


def counts(summary):
    rows = summary.groups.query("key_point_id == 'traffic'")
    return rows[["by", "group", "count", "base"]].to_numpy().tolist()


def test_waves_are_compared_as_a_column_would_be(summarize, tmp_path):
    first = pd.DataFrame({"text": ["Terrible traffic"] * 30 + ["High rents"] * 10})
    second = pd.DataFrame({"text": ["Terrible traffic"] * 10 + ["High rents", "-"] * 30})
    found = recount(summarize(first, out=tmp_path / "study").folder, add=second)
    both = summarize(pd.concat([first.assign(wave=1), second.assign(wave=2)]), by="wave")
    pd.testing.assert_frame_equal(found.groups, both.groups)
    pd.testing.assert_frame_equal(found.key_points, both.key_points)
    pd.testing.assert_frame_equal(found.matches.drop(columns="wave"), both.matches)
    assert found.groups["difference"].tolist()[:2] == ["higher", "lower"]
    assert recount(found.folder, where="wave=2").answers == 40


def test_a_wave_may_have_other_columns_in_another_order(summarize, tmp_path, caplog):
    study = summarize(out=tmp_path / "study", by="area", respondent="who").folder
    wave = {"Who": "ann", "age": 30, "Any trouble?": ["The traffic is terrible"], "ID": "a1"}
    summary = recount(study, add=pd.DataFrame(wave))
    assert "columns that the study had not: 'age'" in caplog.text
    assert counts(summary) == [
        ["wave", "1", 2, 4],
        ["wave", "2", 1, 1],
        ["area", "north", 1, 1],
        ["area", "south", 1, 3],
        ["area", "(blank)", 1, 1],
    ]
    assert summary.matches.query("arg_id == 'a1'")["wave"].tolist() == [1, 1, 2]
    summary = recount(study, add=["Late buses"], by="age")
    assert counts(summary)[-2:] == [["age", "30", 1, 1], ["age", "(blank)", 2, 5]]
    assert summary.matches["arg_id"].iloc[-1] == "9"
    report = (study / "report.html").read_text("utf-8")
    assert "Wave 3: arguments, 1 row." in report and "Answer a1 of wave 2" in report


def test_a_column_that_is_called_wave_stays_the_users(summarize, answers, tmp_path):
    study = summarize(answers.assign(wave="x"), out=tmp_path / "study", by="wave").folder
    assert recount(study, add=["Rents"]).groups["by"].unique().tolist() == ["study wave", "wave"]


def test_the_same_answers_are_not_added_twice(summarize, answers, tmp_path):
    study = summarize(out=tmp_path / "study").folder
    with pytest.raises(KpaError, match="the very answers of wave 1"):
        recount(study, add=answers[::-1])


def test_a_filter_that_hides_a_wave_is_pointed_out(summarize, tmp_path, caplog):
    recount(summarize(out=tmp_path / "study", where="area=north").folder, add=["Rents"])
    assert "No answer of wave 2 is counted" in caplog.text


def test_a_wave_needs_the_studys_questions_and_topics(summarize, tmp_path):
    table = pd.DataFrame({"Good?": ["Parks"], "Bad?": "Terrible traffic", "topic": "Town"})
    study = summarize(table, questions=["Good?", "Bad?"], out=tmp_path / "study").folder
    renamed = pd.DataFrame({"Q2": ["High rents"], "Q1": "Zoo", "topic": "Town"})
    with pytest.raises(KpaError, match=r"each question of the study: 'Good\?', 'Bad\?'"):
        recount(study, add=renamed)
    with pytest.raises(KpaError, match="has no topic column"):
        recount(study, add=renamed.drop(columns="topic"), questions=["Q1", "Q2"])
    found = recount(study, add=renamed, questions=["Q1", "Q2"]).matches
    assert found[["topic", "wave"]].to_numpy().tolist() == [["Bad? (Town)", 1], ["Bad? (Town)", 2]]


def test_a_wave_repeats_no_column(summarize, answers, tmp_path):
    study = summarize(answers.assign(stance=""), out=tmp_path / "study").folder
    wave = pd.DataFrame({"id": ["jo@example.org"], "text": "Terrible traffic", "stance": "pro"})
    found = recount(study, add=wave, by=["stance", "id"]).matches
    assert found[["arg_id", "stance"]].iloc[-1].tolist() == ["8", 1]
