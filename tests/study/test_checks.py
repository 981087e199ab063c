"""Random checks, corrected shares, and what the report says of them."""

import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import kpa_ray
from kpa_ray import KpaError, bundled, check, recount
from kpa_ray.matchers.model import deferred
from kpa_ray.study.estimate import Evidence, corrected_shares, more_to_halve
from tests import town

ANSWERS, TRUTH = town.survey()


@pytest.fixture
def study(tmp_path):
    return kpa_ray.summarize(ANSWERS, town.CODEBOOK, "overlap", out=tmp_path / "study").folder


def checked(study, size, truth=TRUTH, rows=None, **options):
    path = check(study, size, out=study.with_name("check.xlsx"), overwrite=True, **options).file
    town.code(path, truth, rows)
    return recount(study, checked=path)


def report(study):
    return " ".join((study / "report.html").read_text("utf-8").split())


def test_a_check_corrects_what_the_model_gets_wrong(study):
    assert "Unchecked draft" in report(study) and "kpa-ray check STUDY" in report(study)
    untaught = recount(study, teach=False, by="area").key_points.set_index("key_point_id")
    assert abs(untaught.loc["rent", "share"] - TRUTH["rent"].mean()) > 0.15
    summary = checked(study, 100)
    found = summary.key_points.set_index("key_point_id")
    assert (
        TRUTH.mean()
        .between(found["corrected_low"][TRUTH.columns], found["corrected_high"][TRUTH.columns])
        .all()
    )
    assert (found["population_high"] > found["corrected_high"]).all()
    assert found.loc["rent", "needs_work"] and "needs work" in report(study)
    assert "Unchecked draft" not in report(study) and "random sample of 100 answers" in report(
        study
    )
    north = summary.groups.query("group == 'north' and key_point_id == 'rent'").iloc[0]
    true = TRUTH["rent"][(ANSWERS["area"] == "north").to_numpy()].mean()
    assert north["corrected_low"] < true < north["corrected_high"] and north["share"] < true / 1.5

    taught = recount(study, teach=True)
    assert taught.checks["f1"].item() > 0.95 > summary.checks["f1"].item()
    assert taught.checks["more_to_halve"].item() == 100
    found = taught.key_points.set_index("key_point_id")
    assert (found["corrected_share"] - TRUTH.mean()).abs().max() < 0.015


def test_agreement_is_not_measured_on_what_was_taught(tmp_path):
    noise = town.survey(seed=1)[1].set_axis(TRUTH.index)
    checked = town.as_labels(noise[:100])
    summary = kpa_ray.summarize(ANSWERS, town.CODEBOOK, "overlap", checked=checked, random=True)
    assert summary.checks["f1"].item() < 0.5


def test_a_model_that_has_learnt_from_the_check_is_not_judged_by_it(study, tmp_path, caplog):
    coded = checked(study, 60).decisions["arg_id"]
    summary = recount(study, model=kpa_ray.teach(study, out=tmp_path / "model").folder)
    assert "has learnt from the random check" in caplog.text and summary.checks["f1"].isna().all()
    found = summary.key_points.set_index("key_point_id")["corrected_share"]
    assert found[TRUTH.columns].tolist() == pytest.approx(TRUTH.loc[coded].mean().tolist())


def test_the_workbook_is_blind_and_has_the_codebook(study, tmp_path):
    drawn = check(study, 20, out=tmp_path / "a.xlsx")
    answers, codebook = openpyxl.load_workbook(drawn.file).worksheets
    header, *rows = answers.values
    assert header == ("arg_id", "argument", "No key point", *town.CODEBOOK["key_point"])
    assert [row[0] for row in rows] == drawn.answers[""] and not any(any(r[2:]) for r in rows)
    assert ("rent", "High rents") in [row[:2] for row in codebook.values]
    with pytest.raises(KpaError, match="may hold coding"):
        check(study, 20, out=drawn.file)
    assert not {*check(study, 20, out=tmp_path / "b.csv").answers[""]} & {*drawn.answers[""]}


def test_the_top_of_a_workbook_is_a_sample_and_more_can_follow(study):
    assert checked(study, 100, rows=40).checks["checked"].item() == 40
    assert checked(study, 30).checks["checked"].item() == 70
    found = checked(study, 1000).key_points.set_index("key_point_id")
    for name in ("share", "corrected_low", "corrected_high"):
        assert found[name][TRUTH.columns].tolist() == pytest.approx(TRUTH.mean().tolist())


def test_picking_rows_of_a_draw_makes_no_sample(study, tmp_path):
    ids = check(study, 100, out=tmp_path / "a.xlsx").answers[""]
    summary = recount(study, checked=town.as_labels(TRUTH.loc[ids].query("rent == 1")))
    assert "corrected_share" not in summary.key_points


def test_informative_answers_are_never_a_sample(study):
    summary = checked(study, 20, informative=True)
    assert "corrected_share" not in summary.key_points and "Unchecked draft" in report(study)
    assert summary.decisions["More parks"].sum() >= 1
    with pytest.raises(KpaError, match="no random sample"):
        recount(study, checked=study.with_name("check.xlsx"), random=True)


def test_a_new_wave_or_key_point_needs_its_own_check(study, caplog):
    checked(study, 60)
    wave, more = town.survey(150, seed=2)
    summary = recount(study, add=wave)
    assert summary.key_points["corrected_share"].isna().all() and "later wave" in caplog.text
    assert summary.groups.groupby("group")["corrected_share"].count().tolist() == [4, 0]
    assert checked(study, 40, pd.concat([TRUTH, more])).key_points["corrected_share"].notna().all()
    book = pd.concat([town.CODEBOOK, pd.DataFrame({"key_point": ["Stamps"]})])
    found = recount(study, key_points=book).key_points.set_index("key_point")
    assert found.index[found["corrected_share"].isna()].tolist() == ["Stamps"]
    assert "Partly an unchecked draft" in report(study)
    sheet = pd.read_csv(study / "decisions.csv")
    sheet["Stamps"] = sheet["argument"].str.contains("stamps").astype(int)
    assert recount(study, checked=sheet).key_points["corrected_share"].notna().all()


def test_parents_people_and_several_questions(tmp_path):
    answers = ANSWERS.assign(who=np.arange(len(ANSWERS)) // 2, again=ANSWERS["text"])
    book = town.CODEBOOK.assign(parent_id=["", "", "traffic", ""])
    options = {"questions": ["text", "again"], "respondent": "who", "out": tmp_path / "study"}
    summary = checked(kpa_ray.summarize(answers, book, "overlap", **options).folder, 100)
    assert summary.checks[["checked", "base"]].to_numpy().tolist() == [[50, 150]] * 2
    true = TRUTH[["traffic", "bus"]].any(axis=1).groupby(answers["who"].to_numpy()).any().mean()
    parents = summary.key_points.query("key_point_id == 'traffic'")
    assert (parents["family_corrected_low"] <= true).all()
    assert (true <= parents["family_corrected_high"]).all()


def test_a_small_or_partial_sample_carries_no_figure(study):
    summary = recount(study, checked=town.as_labels(TRUTH[:15]), random=True)
    assert summary.key_points["check_f1"].isna().all() and "too little to tell" in report(study)
    with pytest.raises(KpaError, match="coded in full"):
        recount(study, checked=town.as_labels(TRUTH[20:90]).query("label == 1"), random=True)
    with pytest.raises(KpaError, match="Give both"):
        recount(study, random=True)


@pytest.mark.parametrize("is_weighted", [False, True])
def test_intervals_cover_although_the_model_is_biased(is_weighted):
    random, covered = np.random.default_rng(0), []
    shares = np.tile([0.01, 0.02, 0.05, 0.1, 0.3, 0.5], 2)
    for _ in range(300):
        truth = random.random((500, len(shares))) < shares
        chances = np.where(truth, random.beta(2, 2, truth.shape), random.beta(1, 30, truth.shape))
        weights = np.exp(random.normal(truth[:, 4] / 2, 0.5)) if is_weighted else np.ones(500)
        is_checked = random.permutation(500) < 100
        labels = np.where(is_checked[:, None], truth, np.nan)
        evidence = Evidence(labels, chances, weights, is_checked, np.zeros(500, int), labels == 1)
        found, true = corrected_shares(evidence, 1), (weights @ truth / weights.sum())[:6]
        covered.append((found["corrected_low"] <= true + 1e-9) & (true <= found["corrected_high"]))
    assert 0.93 < np.mean(covered) < 0.98 and np.mean(covered, axis=0).min() > 0.9


def test_halving_takes_fewer_in_a_small_survey():
    assert [more_to_halve(100, size) for size in (100, 300, 10**9)] == [0, 100, 300]


def test_reports_know_how_each_bundled_model_does_on_surveys():
    known = json.loads(bundled.SURVEY_FIGURES.read_bytes())
    assert {*known} == {deferred(name).fingerprint for name in bundled.MODELS}


def test_answers_coded_for_one_key_point_are_still_handed_out(study):
    recount(study, checked=TRUTH.query("rent == 1")[["bus"]].rename_axis("arg_id").reset_index())
    found = checked(study, 100).key_points.set_index("key_point_id").loc["rent"]
    assert found["corrected_low"] < TRUTH["rent"].mean() < found["corrected_high"]


def test_a_draw_that_nobody_coded_is_no_check(study, tmp_path):
    recount(study, checked=town.as_labels(TRUTH.drop(TRUTH.query("rent == 1").index[::4])))
    for seed in range(4):
        check(study, 10, out=tmp_path / f"{seed}.csv", seed=seed)
    assert recount(study, teach=False).checks.empty


def test_known_yeses_alone_give_no_corrected_share(study):
    sample = checked(study, 60).decisions["arg_id"]
    new = pd.DataFrame({"key_point_id": ["all", "new"], "key_point": ["Town life", "Anything"]})
    book = pd.concat([town.CODEBOOK.assign(parent_id="all"), new])
    yeses = pd.DataFrame({"arg_id": sample[:40], "key_point_id": "new", "label": 1})
    found = recount(study, key_points=book, checked=yeses).key_points.set_index("key_point_id")
    assert found.index[found["family_corrected_share"].isna()].sort_values().tolist() == [
        "all",
        "new",
    ]


def test_files_from_before_and_after_a_merge_leave_its_parts_whole(study, tmp_path):
    coded = town.code(path := check(study, 40, out=tmp_path / "a.xlsx").file, TRUTH)
    recount(study, key_points=town.CODEBOOK.assign(merged_into=["", "", "traffic", ""]))
    recount(study, checked=path, add=ANSWERS[:200])
    recount(study, checked=study / "decisions.csv")
    found = recount(study, key_points=town.CODEBOOK).decisions.set_index("arg_id").loc[coded]
    assert (found[town.CODEBOOK["key_point"]].to_numpy() == TRUTH.loc[coded].to_numpy()).all()
