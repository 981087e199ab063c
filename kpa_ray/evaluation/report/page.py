"""Writing the report."""

from pathlib import Path

from kpa_ray.data.labelled import Split
from kpa_ray.evaluation.predictions import Predictions
from kpa_ray.evaluation.report import analysis, charts
from kpa_ray.evaluation.results import METRIC_TITLES, VIEWS, Evaluation
from kpa_ray.pages import write_page

_WORST_SHOWN = 20


def write_report(path: Path, result: Evaluation, split: Split, predictions: Predictions) -> None:
    pairs = analysis.pair_table(split, predictions)
    bins = analysis.reliability(pairs)
    write_page(
        path,
        "evaluation/report/page.html",
        result=result,
        metrics=METRIC_TITLES,
        views=VIEWS,
        pairs=len(pairs),
        unscored=int(pairs["score"].isna().sum()),
        calibration_error=analysis.calibration_error(bins),
        charts={
            "scores": charts.scores_by_label(pairs, result.threshold),
            "length": charts.error_by_length(pairs),
            "precision_recall": charts.precision_recall(pairs, result),
            "reliability": charts.reliability(bins),
        },
        false_matches=analysis.false_matches(pairs, result.threshold),
        misses=analysis.misses(pairs, result.threshold),
        shown=_WORST_SHOWN,
    )
