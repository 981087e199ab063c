"""Where a model goes wrong, pair by pair."""

import numpy as np
import pandas as pd

from kpa_ray.corpus.labels.split import Split
from kpa_ray.evaluation.predictions import Predictions

_BINS = 10


def pair_table(split: Split, predictions: Predictions) -> pd.DataFrame:
    """A row per pair. `label` is NaN if it is undecided, and `score` if it has no prediction."""
    pairing = split.pairing
    rows = [
        (
            block.topic,
            pairing.arguments[argument].id,
            pairing.arguments[argument].text,
            pairing.key_points[key_point].id,
            pairing.key_points[key_point].wording,
            float(split.labels.get((argument, key_point), np.nan)),
            predictions.get(argument, {}).get(key_point, np.nan),
        )
        for block in pairing.blocks
        for argument in block.arguments
        for key_point in block.key_points
    ]
    columns = ["topic", "arg_id", "argument", "key_point_id", "key_point", "label", "score"]
    return pd.DataFrame(rows, columns=columns)


def error_by_length(pairs: pd.DataFrame) -> pd.DataFrame:
    """Mean squared error of the labelled pairs, in equal bins by their difference in length.

    Each label has its own bins, since long arguments may just be matches more or less often.
    """
    judged = pairs.dropna(subset=["label", "score"])
    frame = pd.DataFrame(
        {
            "label": judged["label"],
            "difference": (judged["argument"].str.len() - judged["key_point"].str.len()).abs(),
            "error": (judged["score"] - judged["label"]) ** 2,
        }
    )
    rank = frame.groupby("label")["difference"].rank(pct=True)
    bins = frame.groupby(["label", np.ceil(rank * _BINS).rename("bin")])
    return bins.agg(
        difference=("difference", "mean"), error=("error", "mean"), spread=("error", "sem")
    ).reset_index()


def precision_recall(pairs: pd.DataFrame, undecided: int) -> pd.DataFrame:
    """Precision and recall with each distinct score as the threshold, from the highest down."""
    labels = pairs["label"].fillna(undecided)
    by_score = labels.groupby(pairs["score"]).agg(["sum", "size"]).iloc[::-1].cumsum()
    return pd.DataFrame(
        {
            "precision": by_score["sum"] / by_score["size"],
            "recall": by_score["sum"] / max(labels.sum(), 1),
        }
    )


def reliability(pairs: pd.DataFrame) -> pd.DataFrame:
    """For each tenth of [0, 1]: the mean score, the shares of matches, and the number of pairs."""
    scored = pairs.dropna(subset="score")
    score = scored["score"].clip(0, 1)
    frame = pd.DataFrame(
        {"score": score, "strict": scored["label"].fillna(0), "relaxed": scored["label"].fillna(1)}
    )
    bins = frame.groupby(np.floor(score * _BINS).clip(upper=_BINS - 1).rename("bin"))
    return bins.mean().assign(pairs=bins.size())


def calibration_error(bins: pd.DataFrame) -> float:
    """The mean distance between a pair's score and the strict share of matches in its bin."""
    return float(
        ((bins["score"] - bins["strict"]).abs() * bins["pairs"]).sum() / max(bins["pairs"].sum(), 1)
    )


def false_matches(pairs: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Pairs labelled as no match that were accepted, the highest score first."""
    wrong = pairs[(pairs["label"] == 0) & (pairs["score"] >= threshold)]
    return wrong.sort_values("score", ascending=False, kind="stable")


def misses(pairs: pd.DataFrame, threshold: float) -> pd.DataFrame:
    """Labelled matches that were not accepted, the lowest score first and those without last."""
    wrong = pairs[(pairs["label"] == 1) & ~(pairs["score"] >= threshold)]
    return wrong.sort_values("score", kind="stable")
