"""From a request to the groups that a matcher scores, and from their scores to the answer."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from kpa_ray.corpus.pairing import EMPTY_TEXT, Group
from kpa_ray.corpus.text.normal_form import is_blank
from kpa_ray.matchers.protocol import Scores
from kpa_ray.serve.chunks import Identity
from kpa_ray.serve.problems import Problem
from kpa_ray.serve.schemas import MatchRequest, ScoreRequest
from kpa_ray.serve.settings import Limits


class MatchTask:
    """Empty texts are left out, as `match` leaves them out, and then reported as skipped."""

    def __init__(self, request: MatchRequest, limits: Limits) -> None:
        self._request = request
        self._shape = len(request.arguments), len(request.key_points)
        self.pairs = math.prod(self._shape)
        if self.pairs > limits.pairs:
            raise Problem(
                "invalid_field",
                f"arguments and key_points make {self.pairs:,} pairs, and the limit is "
                f"{limits.pairs:,}. Send the arguments in parts: their scores stay the same.",
                "arguments",
            )
        self._rows, self._columns = _with_text(request.arguments), _with_text(request.key_points)
        group = Group(
            [request.arguments[row] for row in self._rows],
            [request.key_points[column] for column in self._columns],
            request.topic or "",
        )
        self.groups = [group] if self._rows and self._columns else []

    def answer(self, model: Identity, scored: Sequence[Scores]) -> dict[str, Any]:
        values = np.zeros(self._shape)
        cut = np.zeros(self._shape, dtype=np.uint8)
        names = model.members if self._request.members else ()
        members = {name: np.full(self._shape, np.nan) for name in names}
        is_scored = np.zeros(self._shape, dtype=bool)
        for scores in scored:
            places = np.ix_(self._rows, self._columns)
            values[places], cut[places], is_scored[places] = scores.values, scores.cut, True
            for name in names:
                members[name][places] = scores.members[name]

        is_match = is_scored & (values >= model.threshold)
        is_cut = (cut & Scores.ARGUMENT_CUT).max(axis=1)
        results = []
        for row, scores_of_row in enumerate(values.tolist()):
            matches = np.flatnonzero(is_match[row]).tolist()
            matches.sort(key=scores_of_row.__getitem__, reverse=True)
            own = {name: _without_nan(each[row]) for name, each in members.items()}
            results.append(
                {
                    "scores": scores_of_row,
                    "best": next(iter(matches), None),
                    "matches": matches,
                    "cut": bool(is_cut[row]),
                    "skipped": None if is_scored[row].any() else EMPTY_TEXT,
                    "members": own if self._request.members else None,
                }
            )
        return model.fields() | {
            "results": results,
            "cut_key_points": np.flatnonzero((cut & Scores.KEY_POINT_CUT).any(axis=0)).tolist(),
            "skipped_key_points": sorted({*range(self._shape[1])} - {*self._columns}),
        }


class ScoreTask:
    """The pairs of one key point form a group, in which no other key point competes."""

    def __init__(self, request: ScoreRequest) -> None:
        self._request = request
        self.pairs = len(request.pairs)
        self._positions: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, pair in enumerate(request.pairs):
            if not (is_blank(pair.argument) or is_blank(pair.key_point)):
                topic = request.topic if pair.topic is None else pair.topic
                self._positions[pair.key_point, topic or ""].append(index)
        self.groups = [
            Group([request.pairs[index].argument for index in positions], [key_point], topic)
            for (key_point, topic), positions in self._positions.items()
        ]

    def answer(self, model: Identity, scored: Sequence[Scores]) -> dict[str, Any]:
        wanted = self._request.members
        names = model.members if wanted else ()
        skipped = {
            "score": 0,
            "match": False,
            "cut": False,
            "skipped": EMPTY_TEXT,
            "members": dict.fromkeys(names) if wanted else None,
        }
        results: list[dict[str, Any]] = [skipped] * len(self._request.pairs)
        for positions, scores in zip(self._positions.values(), scored, strict=True):
            members = {name: _without_nan(scores.members[name][:, 0]) for name in names}
            for row, score in enumerate(scores.values[:, 0].tolist()):
                results[positions[row]] = {
                    "score": score,
                    "match": score >= model.threshold,
                    "cut": bool(scores.cut[row, 0]),
                    "skipped": None,
                    "members": {name: members[name][row] for name in names} if wanted else None,
                }
        return model.fields() | {"results": results}


def _with_text(texts: Sequence[str]) -> list[int]:
    return [index for index, text in enumerate(texts) if not is_blank(text)]


def _without_nan(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
