"""A model: a matcher with its name, threshold and fingerprint."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

from kpa_ray import bundled
from kpa_ray.data.pairing import Group, Pairing
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.files import StrPath, user_path
from kpa_ray.matchers.by_sentence import BySentence
from kpa_ray.matchers.ensemble import Ensemble
from kpa_ray.matchers.folder import load_matcher
from kpa_ray.matchers.manifest import (
    FILE_NAME,
    AnyManifest,
    OverlapManifest,
    RandomManifest,
    is_model_folder,
    read_manifest,
)
from kpa_ray.matchers.protocol import Matcher, Scores

logger = logging.getLogger(__name__)

# Called with the number of pairs scored so far, and the total.
OnProgress = Callable[[int, int], None]

_UNTRAINED: dict[str, AnyManifest] = {
    "overlap": OverlapManifest(kind="overlap"),
    # What the paper's program did, which is not quite what its text says.
    "paper-overlap": OverlapManifest(
        kind="overlap",
        remove_punctuation=False,
        keep_negation=True,
        keep_capitalised_stop_words=True,
        ignore_topic_words=False,
    ),
    "random": RandomManifest(kind="random", seed=0),
}
_CHUNK_PAIRS = 4096
_CHUNK_ARGUMENTS_AT_LEAST = 64


@dataclass(frozen=True)
class Model:
    """A pair is a match when its score is at least `threshold`."""

    name: str
    fingerprint: str
    threshold: float
    matcher: Matcher = field(repr=False)
    # What training measured on its dev split, if anything.
    metrics: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)


def load(model: StrPath | Model = "default", *, exhaustive: bool = False) -> Model:
    """Load `default`, `fast`, `overlap`, `paper-overlap`, `random`, or a model folder.

    With `exhaustive`, a model that has a gate leaves it open, and every member reads every pair.
    """
    loaded = model if isinstance(model, Model) else _load(model)
    matcher = loaded.matcher
    if exhaustive and isinstance(matcher, Ensemble) and matcher.gated and not matcher.exhaustive:
        opened = replace(matcher, exhaustive=True)
        return replace(
            loaded, matcher=opened, fingerprint=exhaustive_fingerprint(loaded.fingerprint)
        )
    return loaded


def with_threshold(model: Model, threshold: float | None) -> Model:
    return model if threshold is None else replace(model, threshold=threshold)


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold <= 1:
        raise KpaError(
            f"--threshold is {threshold:g}. Give a score above 0 and up to 1; higher is stricter."
        )


def exhaustive_fingerprint(fingerprint: str) -> str:
    return f"{fingerprint}-exhaustive"


def _load(model: StrPath) -> Model:
    folder, manifest = locate(model)
    matcher = load_matcher(folder, manifest)
    metrics = (manifest.metrics or {}).get("dev", {})
    return Model(str(model), manifest.fingerprint(), manifest.threshold, matcher, metrics)


def is_built_in(model: StrPath) -> bool:
    """A Path always means a folder, even one that is called "fast"."""
    return isinstance(model, str) and model in {*bundled.MODELS, *_UNTRAINED}


def locate(model: StrPath) -> tuple[Path, AnyManifest]:
    """Find and check a model without loading it. One that has no files gets a folder in name."""
    name = str(model)
    known = name if is_built_in(model) else ""
    folder = bundled.MODELS.get(known, user_path(name))
    if known in _UNTRAINED:
        return folder, _UNTRAINED[known]
    if is_model_folder(folder):
        return folder, read_manifest(folder)
    problem = f"{name} has no {FILE_NAME}" if folder.is_dir() else "it is not a folder"
    raise KpaError(
        f"Unknown model {quoted(name, 200)}: {problem}. Use "
        f"{listed([*bundled.MODELS, *_UNTRAINED], 9)}, or a folder that `kpa-ray train` wrote."
    )


def score_pairing(
    matcher: Matcher,
    pairing: Pairing,
    on_progress: OnProgress | None = None,
    sentences: bool = False,
) -> list[Scores]:
    """Score every block, a chunk at a time so that memory stays bounded, and each text once."""
    matcher = BySentence(matcher) if sentences else matcher
    groups, rows = [], []
    for group in pairing.groups():
        distinct: dict[str, int] = {}
        rows.append([distinct.setdefault(text, len(distinct)) for text in group.arguments])
        groups.append(replace(group, arguments=list(distinct)))
    total = sum(map(_size, groups))
    parts: list[list[Scores]] = [[] for _ in groups]
    done = 0
    for chunk in _chunks(groups):
        if on_progress:
            on_progress(done, total)
        owners, pieces = zip(*chunk, strict=True)
        for owner, scores in zip(owners, matcher.score(pieces), strict=True):
            parts[owner].append(scores)
        done += sum(map(_size, pieces))
    if on_progress:
        on_progress(total, total)
    return [Scores.stack(part).take(own) for part, own in zip(parts, rows, strict=True)]


def cut_positions(pairing: Pairing, scores: Sequence[Scores]) -> tuple[set[int], set[int]]:
    """The arguments and the key points that the model did not read in full."""
    arguments: set[int] = set()
    key_points: set[int] = set()
    for block, result in zip(pairing.blocks, scores, strict=True):
        arguments.update(compress(block.arguments, (result.cut & Scores.ARGUMENT_CUT).any(axis=1)))
        key_points.update(
            compress(block.key_points, (result.cut & Scores.KEY_POINT_CUT).any(axis=0))
        )
    return arguments, key_points


def report_cuts(pairing: Pairing, scores: Sequence[Scores]) -> int:
    """Warn of the texts that the model did not read in full, and count the arguments among them."""
    arguments, key_points = cut_positions(pairing, scores)
    for noun, entries, cut in (
        ("argument", pairing.arguments, arguments),
        ("key point", pairing.key_points, key_points),
    ):
        if cut:
            logger.warning(
                "Cut %s to fit the model's window: %s. Only the start of a long text is read.",
                counted(len(cut), noun),
                listed(quoted(entries[index].id) for index in sorted(cut)),
            )
    return len(arguments)


def _size(group: Group) -> int:
    return len(group.arguments) * len(group.key_points)


def _chunks(groups: Sequence[Group]) -> Iterator[list[tuple[int, Group]]]:
    chunk, pairs = [], 0
    for owner, group in enumerate(groups):
        step = max(_CHUNK_ARGUMENTS_AT_LEAST, _CHUNK_PAIRS // len(group.key_points))
        for start in range(0, len(group.arguments), step):
            piece = replace(group, arguments=group.arguments[start : start + step])
            chunk.append((owner, piece))
            pairs += _size(piece)
            if pairs >= _CHUNK_PAIRS // 2:
                yield chunk
                chunk, pairs = [], 0
    if chunk:
        yield chunk
