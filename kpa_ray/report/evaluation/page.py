"""Writing the report."""

from pathlib import Path

from kpa_ray.corpus.labels.split import Split
from kpa_ray.evaluation import error_analysis
from kpa_ray.evaluation.predictions import Predictions
from kpa_ray.evaluation.results import METRIC_TITLES, VIEWS, Evaluation
from kpa_ray.report.evaluation import charts
from kpa_ray.report.pages import write_page

_WORST_SHOWN = 20


def write_report(path: Path, result: Evaluation, split: Split, predictions: Predictions) -> None:
    pairs = error_analysis.pair_table(split, predictions)
    bins = error_analysis.reliability(pairs)
    write_page(
        path,
        "report/evaluation/page.html",
        result=result,
        metrics=METRIC_TITLES,
        views=VIEWS,
        pairs=len(pairs),
        unscored=int(pairs["score"].isna().sum()),
        calibration_error=error_analysis.calibration_error(bins),
        charts={
            "scores": charts.scores_by_label(pairs, result.threshold),
            "length": charts.error_by_length(pairs),
            "precision_recall": charts.precision_recall(pairs, result),
            "reliability": charts.reliability(bins),
        },
        false_matches=error_analysis.false_matches(pairs, result.threshold),
        misses=error_analysis.misses(pairs, result.threshold),
        shown=_WORST_SHOWN,
    )
