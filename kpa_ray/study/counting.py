"""Dividing a survey into topics, and matching each topic's answers."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kpa_ray.corpus.codebook import KeyPoint, lineages
from kpa_ray.corpus.pairing import pair_some
from kpa_ray.corpus.survey import Answer
from kpa_ray.errors import KpaError, counted, listed, quoted
from kpa_ray.matchers.model import Model
from kpa_ray.matchers.scoring import OnProgress, report_cuts, score_pairing
from kpa_ray.study.prevalence import Hit, Topic

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Question:
    """A topic, before it is matched."""

    name: str
    answers: list[Answer]
    key_points: list[KeyPoint]


def by_topic(
    answers: Sequence[Answer], key_points: Sequence[KeyPoint], will_discover: bool
) -> list[Question]:
    """A table without topics applies to each topic of the other."""
    theirs = {k.entry.topic_key: k.entry.topic for k in reversed(key_points) if k.entry.topic}
    if theirs and not any(answer.entry.topic for answer in answers):
        names = dict.fromkeys(theirs[k.entry.topic_key] for k in key_points if k.entry.topic)
        fate = (
            "each is counted under every topic of the key points:"
            if len(names) > 1
            else "they take that of the key points,"
        )
        logger.warning(
            "The answers have no topic, so %s %s. If that is wrong, pass --topic.",
            *(fate, listed(map(quoted, names))),
        )
        answers = [replace(a, entry=replace(a.entry, topic=n)) for n in names for a in answers]
    questions: dict[str, Question] = {}
    for answer in answers:
        entry = answer.entry
        questions.setdefault(entry.topic_key, Question(entry.topic, [], [])).answers.append(answer)
    asked = list(questions.values())
    for point in key_points:
        entry = point.entry
        if entry.topic or (theirs and "" in questions):
            homes = [questions.setdefault(entry.topic_key, Question(entry.topic, [], []))]
        else:
            homes = asked
        for home in homes:
            home.key_points.append(replace(point, entry=replace(entry, topic=home.name)))

    if key_points and not any(question.key_points for question in asked):
        raise KpaError(
            f"No answer has key points of its topic. {answers[0].entry.place} has the topic "
            f"{quoted(answers[0].entry.topic)}; {key_points[0].entry.place} has "
            f"{quoted(key_points[0].entry.topic)}. Make them agree, or pass --ignore-column topic."
        )
    if unused := [quoted(q.name) for q in questions.values() if not q.answers]:
        logger.warning("There are key points but no answers for %s.", listed(unused))
    if not will_discover and (bare := [quoted(q.name) for q in asked if not q.key_points]):
        logger.warning(
            "There are no key points for %s: %s. Pass --discover auto to find some.",
            counted(len(bare), "topic"),
            listed(bare),
        )
    for question in questions.values():
        _check_ids(question.key_points)
        lineages(question.key_points)  # so that a fault in them is found before the work
    return list(questions.values())


def match_topics(
    questions: Sequence[Question], model: Model, on_progress: OnProgress | None
) -> tuple[list[Topic], int]:
    """Also returns the number of answers with a sentence that was too long for the model."""
    answers = [(q, at) for q, each in enumerate(questions) for at in range(len(each.answers))]
    offered = [
        (q, at, point)
        for q, each in enumerate(questions)
        for at, point in enumerate(each.key_points)
        if not point.is_catch_all
    ]
    pairing = pair_some(
        [questions[q].answers[at].entry for q, at in answers],
        [point.entry for _, _, point in offered],
        by_topic=True,
    )
    scores = score_pairing(model.matcher, pairing, on_progress, sentences=True)
    hits: dict[tuple[int, int], list[Hit]] = defaultdict(list)
    for block, result in zip(pairing.blocks, scores, strict=True):
        assert result.sentences is not None
        for row, column in np.argwhere(result.values >= model.threshold).tolist():
            start, end = result.sentences[row, column].tolist()
            hit = Hit(
                answers[block.arguments[row]][1], result.values[row, column].item(), (start, end)
            )
            hits[offered[block.key_points[column]][:2]].append(hit)
    topics = [
        _topic(question, [hits[q, at] for at in range(len(question.key_points))])
        for q, question in enumerate(questions)
    ]
    return topics, report_cuts(pairing, scores)


def _topic(question: Question, hits: list[list[Hit]]) -> Topic:
    hits = [sorted(own, key=lambda hit: (-hit.score, hit.answer)) for own in hits]
    matched = {hit.answer for own in hits for hit in own}
    unmatched = [at for at in range(len(question.answers)) if at not in matched]
    catch_alls = [
        (p.entry, own) for p, own in zip(question.key_points, hits, strict=True) if p.is_catch_all
    ]
    for at in unmatched:
        stance = question.answers[at].entry.stance
        if homes := [own for entry, own in catch_alls if entry.stance * stance >= 0]:
            homes[0].append(Hit(at, np.nan, (0, 0)))
    return Topic(question.name, question.answers, question.key_points, hits, unmatched)


def _check_ids(key_points: Sequence[KeyPoint]) -> None:
    """One without a topic may have come to stand beside another of the same id."""
    first: dict[str, str] = {}
    for entry in (point.entry for point in key_points):
        if first.setdefault(entry.id, entry.place) != entry.place:
            raise KpaError(
                f"{entry.place} has the id {quoted(entry.id)}, like {first[entry.id]}. Change it."
            )
