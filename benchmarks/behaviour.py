"""How a model behaves in use, measured on variations of ArgKP-2021's dev split.

    python benchmarks/behaviour.py [--model M] [--data DIR]

The paraphrases, labels and single words in dev_rewordings.csv are model-written.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import kpa_ray
from kpa_ray.corpus.labels import argkp
from kpa_ray.corpus.labels.datasets import read_split
from kpa_ray.corpus.labels.split import Split
from kpa_ray.corpus.pairing import Block, Group
from kpa_ray.evaluation.metrics import measure
from kpa_ray.evaluation.predictions import from_scores
from kpa_ray.matchers.protocol import Scores

REWORDINGS = Path(__file__).with_name("dev_rewordings.csv")
NON_ANSWERS = ["n/a", "no comment", "none", "nothing", "I don't know", "-", "asdf", "see above"]
JOINED_PER_GROUP = 15
STRANGERS_PER_GROUP = 25
UNRELATED_KEY_POINTS = 50


@dataclass(frozen=True)
class Case:
    """A group to score, and which of its pairs match. Further key points may follow those."""

    group: Group
    matches: np.ndarray


def cases(dev: Split, block: Block, group: Group) -> dict[str, Case]:
    random = np.random.default_rng(0)
    pairing, matches = dev.pairing, dev.label_matrix(block) == 1
    rewordings = pd.read_csv(REWORDINGS, index_col=0, keep_default_na=False)
    reworded = rewordings.loc[[pairing.key_points[index].id for index in block.key_points]]
    topic = pairing.arguments[block.arguments[0]].topic_key
    strangers = [entry.text for entry in pairing.arguments if entry.topic_key != topic]
    unrelated = [
        text
        for entry in pairing.key_points
        if entry.topic_key != topic
        for text in (entry.text, str(rewordings.at[entry.id, "paraphrase"]))
    ]

    def offered(*extra: str) -> Case:
        return Case(replace(group, key_points=[*group.key_points, *extra]), matches)

    def asked(arguments: Sequence[str], rows: np.ndarray | None = None) -> Case:
        none = np.zeros((len(arguments), len(group.key_points)), dtype=bool)
        return Case(replace(group, arguments=arguments), none if rows is None else rows)

    def drawn(texts: list[str], count: int) -> list[str]:
        return [texts[index] for index in random.permutation(len(texts))[:count]]

    def joined(joint: str) -> Case:
        texts = [joint.join(group.arguments[row].rstrip(". ") for row in two) for two in twos]
        return asked(texts, np.array([matches[two].any(axis=0) for two in twos]))

    single = np.flatnonzero(matches.sum(axis=1) == 1)
    twos = [two for two in random.choice(single, (500, 2)) if matches[two].any(axis=0).sum() == 2]
    twos = twos[:JOINED_PER_GROUP]
    has_word = (reworded["word"] != "").to_numpy()
    return {
        "plain": offered(),
        "both sides": offered(*(pairing.key_points[i].text for i in pairing.opposed(block))),
        "duplicates": offered(*reworded["paraphrase"]),
        "unrelated": offered(*drawn(unrelated, UNRELATED_KEY_POINTS)),
        "no topic": Case(replace(group, topic=""), matches),
        "labels": Case(replace(group, key_points=list(reworded["label"])), matches),
        "capitals": asked([text.upper() for text in group.arguments], matches),
        "two sentences": joined(". "),
        "run together": joined(" "),
        "words": asked(list(reworded["word"][has_word]), np.eye(len(reworded))[has_word] == 1),
        "non-answers": asked(NON_ANSWERS),
        "off topic": asked(drawn(strangers, STRANGERS_PER_GROUP)),
    }


def all_cases(dev: Split) -> dict[str, list[Case]]:
    blocks = zip(dev.pairing.blocks, dev.pairing.groups(), strict=True)
    made = [cases(dev, block, group) for block, group in blocks]
    return {name: [each[name] for each in made] for name in made[0]}


def figures(
    dev: Split, made: dict[str, list[Case]], scores: dict[str, list[Scores]], threshold: float
) -> Iterator[tuple[str, str]]:
    def rows(name: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each argument, its scores and its matches."""
        for case, result in zip(made[name], scores[name], strict=True):
            yield from zip(result.values, case.matches, strict=True)

    def found(name: str) -> np.ndarray:
        """For each true match, whether the model has it."""
        return np.concatenate([row[: len(true)][true] >= threshold for row, true in rows(name)])

    def quiet(name: str) -> list[bool]:
        return [row.max() < threshold for row, true in rows(name) if not true.any()]

    def share(flags: ArrayLike) -> str:
        return f"{np.asarray(flags).mean():.1%} of {np.size(flags)}"

    for name in ("plain", "no topic", "labels", "capitals"):
        result = measure(dev, from_scores(dev.pairing, scores[name]), threshold, 0)
        strict = result.map.strict, result.f1.strict, result.share_error.strict
        yield f"Strict mAP, F1 and share error: {name}", "{:.3f}, {:.3f}, {:.3f}".format(*strict)
    opposite = [row.argmax() >= len(true) for row, true in rows("both sides") if true.any()]
    yield "No stance: best key point on the opposite side", share(opposite)
    yield "No match labelled, and none found", share(quiet("plain"))
    yield "Non-answers that match nothing", share(quiet("non-answers"))
    yield "Off-topic arguments that match nothing", share(quiet("off topic"))
    yield "True matches found", share(found("plain"))
    for name in ("two sentences", "run together"):
        yield f"Two arguments, both points found: {name}", share(found(name).reshape(-1, 2).all(1))
    for name in ("duplicates", "unrelated"):
        yield f"Found matches lost to added key points: {name}", share(~found(name)[found("plain")])
    yield "One-word answers matched", share(found("words"))
    for name in ("plain", "both sides", "no topic"):
        for member in {"cross-encoder"}.intersection(scores[name][0].members):
            read = [np.isfinite(result.members[member]).sum(axis=1) for result in scores[name]]
            yield f"Cross-encoder pairs an argument: {name}", f"{np.concatenate(read).mean():.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="default")
    parser.add_argument("--data", type=Path, help="ArgKP-2021; downloaded if not given")
    options = parser.parse_args()
    folder = options.data or argkp.fetch(["dev"])
    dev, model = read_split(folder, "dev"), kpa_ray.load(options.model)
    made = all_cases(dev)
    # In one call, the encoders read each text and each pair only once.
    results = iter(model.matcher.score([case.group for each in made.values() for case in each]))
    scores = {name: [next(results) for _ in each] for name, each in made.items()}
    print(f"Model {model.name} ({model.fingerprint}), threshold {model.threshold:.2f}")
    for title, figure in figures(dev, made, scores, model.threshold):
        print(f"{title:<56}{figure}")


if __name__ == "__main__":
    main()
