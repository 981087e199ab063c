import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import WLS
from statsmodels.stats.proportion import proportion_confint

import kpa_ray
from kpa_ray import KpaError, recount
from kpa_ray.corpus.weights import has_decimal_commas, read_weight
from tests import town

ANSWERS, TRUTH = town.survey(900)
WEIGHTS = np.exp(np.random.default_rng(0).normal(TRUTH["rent"], 0.4))


def summarize(weights, **options):
    options |= {"weight": "w", "by": "area", "teach": False}
    return kpa_ray.summarize(ANSWERS.assign(w=weights), town.CODEBOOK, "overlap", **options)


def test_shares_intervals_and_tests_agree_with_statsmodels():
    summary = summarize(WEIGHTS)
    kish = WEIGHTS.sum() ** 2 / (WEIGHTS**2).sum()
    is_north = (ANSWERS["area"] == "north").to_numpy(float)
    for row in summary.key_points.itertuples():
        own = summary.matches.query("key_point_id == @row.key_point_id")["arg_id"]
        made = ANSWERS["id"].isin(own).to_numpy(float)
        fit = WLS(made, np.ones(len(made)), WEIGHTS).fit(cov_type="HC0")
        share = fit.params[0]
        size = min(kish, share * (1 - share) / fit.bse[0] ** 2)
        assert (row.weighted_share, row.effective_base) == pytest.approx((share, kish))
        assert (row.weighted_low, row.weighted_high) == pytest.approx(
            proportion_confint(share * size, size, method="wilson")
        )
        assert row.share == pytest.approx(made.mean())
        fit = WLS(made, np.c_[np.ones(len(made)), is_north], WEIGHTS).fit(cov_type="HC0")
        south, north = summary.groups.query("key_point_id == @row.key_point_id")[::-1].itertuples()
        assert north.weighted_share - south.weighted_share == pytest.approx(fit.params[1])
        # Holm's correction and the exact test are the more careful.
        assert north.p_value >= fit.pvalues[1] and bool(north.difference) == (fit.pvalues[1] < 1e-3)


def test_equal_weights_change_nothing():
    weighted = summarize(2.5)
    plain = kpa_ray.summarize(ANSWERS, town.CODEBOOK, "overlap", by="area")
    pd.testing.assert_frame_equal(weighted.groups[plain.groups.columns], plain.groups)
    for own, other in ("weighted_share", "share"), ("weighted_low", "share_low"):
        assert weighted.key_points[own].tolist() == pytest.approx(plain.key_points[other].tolist())


def test_a_few_heavy_weights_make_a_group_too_small():
    groups = summarize(np.where(np.arange(900) < 20, 500, 1)).groups
    assert groups["too_small"].all() and groups["p_value"].isna().all()


def test_corrected_shares_are_weighted():
    found = summarize(WEIGHTS, checked=town.as_labels(TRUTH[:300]), random=True).key_points
    rent, true = (
        found.set_index("key_point_id").loc["rent"],
        np.average(TRUTH["rent"], weights=WEIGHTS),
    )
    assert TRUTH["rent"].mean() < rent["corrected_low"] < true < rent["corrected_high"]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("", "no weight"), ("-1", "'-1'"), ("high", "'high'"), ("inf", "'inf'"), ("1,250", "comma")],
)
def test_a_bad_weight_is_named_by_row(cell, message):
    with pytest.raises(KpaError, match=f"row 3 has .*{message}"):
        summarize(["1", "1", cell, *["1"] * 897])


def test_weights_as_people_save_them():
    assert has_decimal_commas(["1,250", "0,8"]) and not has_decimal_commas(["1,250", "980"])
    cells = " 1.5 ", "0,85", "1e-2", "1,250.5", "0"
    assert [read_weight(cell, "") for cell in cells] == [1.5, 0.85, 0.01, 1250.5, 0]
    assert read_weight("1,250", "", decimal_commas=True) == 1.25


def test_a_person_has_one_weight():
    answers = pd.DataFrame({"text": ["High rents"] * 2, "who": "ann", "w": [1, 2]})
    with pytest.raises(KpaError, match="row 2 has the weight 2, but the same respondent has 1"):
        kpa_ray.summarize(answers, ["Rents"], "overlap", respondent="who", weight="w")


def test_an_unused_weight_gets_a_hint_and_survives_masking(tmp_path, caplog):
    answers = pd.DataFrame(
        {"text": ["High rents", "Zoo", ""], "Final_Wt": ["523.1234", "523.1234", ""]}
    )
    study = kpa_ray.summarize(answers, ["Rents"], "overlap", out=tmp_path / "study").folder
    assert "'Final_Wt' looks like survey weights" in caplog.text
    assert recount(study, weight="final wt").key_points["weighted_share"].item() == 0.5
    assert "effective sample size of 2" in (study / "report.html").read_text("utf-8")
    assert "weighted_share" not in recount(study, reset=True).key_points
