"""Dividing labelled data into train, dev and test, and writing it as --data expects it."""

import logging
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from kpa_ray.corpus.columns import Columns
from kpa_ray.corpus.entries import Entry
from kpa_ray.corpus.labels.coded import Coding, read_labelled_table
from kpa_ray.corpus.labels.datasets import WHOLE, is_study, read_split, split_names
from kpa_ray.corpus.labels.split import Split
from kpa_ray.corpus.text.normal_form import normalise
from kpa_ray.errors import KpaError, counted
from kpa_ray.io.export import write_table
from kpa_ray.io.folders import Inventory, new_folder

logger = logging.getLogger(__name__)

Unit = Literal["topic", "argument"]

TOPICS_NEEDED = 8
_OPTIONAL = "topic", "stance", "description"
_INVENTORY = Inventory(".split.json")


@dataclass(frozen=True)
class SplitOptions:
    """`dev` and `test` are shares. Without `by`, topics are kept whole if there are enough."""

    dev: float = 0.2
    test: float = 0.1
    by: Unit | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if not (self.dev > 0 and self.test >= 0 and self.dev + self.test < 1):
            raise KpaError(
                f"--dev is {self.dev:g} and --test is {self.test:g}. Give shares that add up to "
                "less than 1, with --dev above 0."
            )
        if self.seed < 0:
            raise KpaError(f"--seed is {self.seed}. Give a number from 0 up.")


def split_table(
    table: Path,
    out: Path,
    coding: Coding,
    split_options: SplitOptions,
    columns: Columns,
    overwrite: bool = False,
    model: str | None = None,
) -> tuple[Unit, list[Split]]:
    """`model` made the matches that the labels correct. It is noted for `train` and `tune`."""
    inputs = [path for path in (table, coding.codebook) if isinstance(path, Path)]
    with new_folder(
        out, overwrite=overwrite, is_earlier_work=_INVENTORY.is_untouched, inputs=inputs
    ) as draft:
        whole = (
            read_split(table, WHOLE)
            if is_study(table)
            else read_labelled_table(table, coding, columns)
        )
        unit, parts = divide(whole, split_options)
        for name, arguments in parts.items():
            part = _checked_part(whole, name, arguments, table)
            if part.labels:
                _write(part, name, draft)
            elif arguments:
                raise KpaError(f"No pair of {name} has a label. Change --seed, or pass --test 0.")
            else:
                logger.warning("There are too few texts for a test split, so none is written.")
        splits = [read_split(draft, name) for name, arguments in parts.items() if arguments]
        _INVENTORY.write(draft, **({"model": model} if model else {}))
    splits[1].warn_if_too_small()
    return unit, splits


def noted_model(folder: Path) -> str | None:
    return _INVENTORY.read(folder).get("model")


def read_train_and_dev(place: Path, columns: Columns | None = None) -> tuple[Split, Split]:
    """One table that names no splits is divided as by `data split --test 0`."""
    if not place.exists() or split_names(place, columns) != [WHOLE]:
        return read_split(place, "train", columns), read_split(place, "dev", columns)
    whole = read_split(place, WHOLE, columns)
    unit, parts = divide(whole, SplitOptions(test=0))
    logger.info(
        "%s names no splits, so %s are held out for dev, by %s. "
        "`kpa-ray data split` lets you choose.",
        *(place, counted(len(parts["dev"]), "argument"), unit),
    )
    with tempfile.TemporaryDirectory() as folder:
        # Written and read again, so that neither split knows the other's rows.
        for name, arguments in parts.items():
            _write(_checked_part(whole, name, arguments, place), name, Path(folder))
        return read_split(Path(folder), "train"), read_split(Path(folder), "dev")


def _checked_part(whole: Split, name: str, arguments: set[int], table: Path) -> Split:
    part = whole.only(arguments)
    if name != "test" and not any(part.labels.values()):
        raise KpaError(
            f"{table} has too few matches to leave {name} one. Label more texts, or change "
            "--dev, --test, --by or --seed of `kpa-ray data split`."
        )
    return part


def divide(whole: Split, split_options: SplitOptions) -> tuple[Unit, dict[str, set[int]]]:
    """Equal texts stay together, or dev would reward learning them by heart."""
    entries = whole.pairing.arguments
    paired = sorted({index for block in whole.pairing.blocks for index in block.arguments})
    topics = {entries[index].topic_key for index in paired}
    unit = split_options.by or ("topic" if len(topics) >= TOPICS_NEEDED else "argument")
    shares = {"dev": split_options.dev} | (
        {"test": split_options.test} if split_options.test else {}
    )
    if unit == "topic" and len(topics) <= len(shares):
        raise KpaError(
            f"{counted(len(topics), 'topic')} cannot fill {len(shares) + 1} splits. "
            "Pass --by argument."
        )
    bundles: dict[str, list[int]] = defaultdict(list)
    for index in paired:
        entry = entries[index]
        bundles[entry.topic_key if unit == "topic" else normalise(entry.text)].append(index)
    random = np.random.default_rng(split_options.seed)
    everything = list(bundles.values())
    order = [everything[index] for index in random.permutation(len(everything))]
    dealt = _deal_topics(order, shares) if unit == "topic" else _deal_texts(order, shares, whole)
    return unit, {"train": set(paired).difference(*dealt.values()), **dealt}


def _deal_topics(topics: list[list[int]], shares: dict[str, float]) -> dict[str, set[int]]:
    """Each split gets a topic, then any that bring it nearer its share. Train keeps the largest."""
    total, dealt = sum(map(len, topics)), dict[str, set[int]]()
    topics.remove(max(topics, key=len))
    for name in shares:
        dealt[name] = set(topics.pop())
    for name, share in shares.items():
        for topic in list(topics):
            if len(dealt[name]) + len(topic) / 2 < share * total:
                dealt[name].update(topic)
                topics.remove(topic)
    return dealt


def _deal_texts(
    texts: list[list[int]], shares: dict[str, float], whole: Split
) -> dict[str, set[int]]:
    """In turn from a list sorted by topic, stance and key point, so that the splits are alike."""
    entries = whole.pairing.arguments
    matched = {
        argument: key_point for (argument, key_point), label in whole.labels.items() if label
    }
    texts.sort(key=lambda t: (entries[t[0]].topic_key, entries[t[0]].stance, matched.get(t[0], -1)))
    shares = {"train": 1 - sum(shares.values()), **shares}
    dealt: dict[str, set[int]] = {name: set() for name in shares}
    counts = dict.fromkeys(shares, 0)
    for number, text in enumerate(texts, 1):
        behind = {name: share * number - counts[name] for name, share in shares.items()}
        name = max(behind, key=behind.__getitem__)
        dealt[name].update(text)
        counts[name] += 1
    del dealt["train"]
    return dealt


def _write(part: Split, name: str, folder: Path) -> None:
    pairing = part.pairing
    arguments = sorted({index for block in pairing.blocks for index in block.arguments})
    key_points = sorted({index for block in pairing.blocks for index in block.key_points})
    labels = [
        (pairing.arguments[a].id, pairing.key_points[k].id, int(label), pairing.arguments[a].topic)
        for (a, k), label in sorted(part.labels.items())
    ]
    tables = {
        "arguments": _frame([pairing.arguments[i] for i in arguments], "arg_id", "argument"),
        "key_points": _frame(
            [pairing.key_points[i] for i in key_points], "key_point_id", "key_point"
        ),
        "labels": pd.DataFrame(labels, columns=["arg_id", "key_point_id", "label", "topic"]),
    }
    for table, frame in tables.items():
        blank = [column for column in _OPTIONAL if column in frame and not frame[column].any()]
        write_table(frame.drop(columns=blank), folder / f"{table}_{name}.csv")


def _frame(entries: Sequence[Entry], id_name: str, text_name: str) -> pd.DataFrame:
    rows = [
        (entry.id, entry.text, entry.topic, entry.stance, entry.description) for entry in entries
    ]
    return pd.DataFrame(rows, columns=[id_name, text_name, *_OPTIONAL])
