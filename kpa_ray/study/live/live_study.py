"""An open study: its changes, their undoing, and the scoring that follows them."""

import logging
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import count
from pathlib import Path
from threading import RLock
from uuid import uuid4

import numpy as np

from kpa_ray.corpus.labels.datasets import DATABASE
from kpa_ray.corpus.selection import Answer
from kpa_ray.corpus.text.sentences import split_sentences
from kpa_ray.errors import KpaError, first_line
from kpa_ray.learning.teaching.taught_model import agreement, taught_model
from kpa_ray.matchers.encoders.between_batches import between_batches
from kpa_ray.matchers.model import Model
from kpa_ray.matchers.scoring import OnProgress
from kpa_ray.study.folder import SCORES, open_study
from kpa_ray.study.live.reading import ReadBlock, read_questions
from kpa_ray.study.live.state import State, has_same_labels
from kpa_ray.study.live.worker import Interrupted, Worker
from kpa_ray.study.questions import Question, divide, everyone_of
from kpa_ray.study.scored import Scored, TopicScores
from kpa_ray.study.scores import ScoreStore
from kpa_ray.study.second_coder.labels import ModelLabels
from kpa_ray.study.store import Study, write_study
from kpa_ray.study.teaching import StudyTeaching, teach_on

logger = logging.getLogger(__name__)

_MOST_STEPS = 500
_VERSIONS = count()


class Conflict(KpaError):
    """The study is no longer as it was shown to whoever asks for the change."""


@dataclass(frozen=True)
class Step:
    """What was done, and the study that taking it back gives."""

    title: str
    study: Study
    id: str = field(default_factory=lambda: uuid4().hex)


@dataclass(frozen=True)
class Learnt:
    """The F1 on so many answers that were coded in full, if they are enough to tell."""

    answers: int
    untaught: float | None
    taught: float | None

    @classmethod
    def of(cls, untaught: Model, taught: StudyTeaching) -> "Learnt":
        before, after = agreement(untaught, taught.persons, taught.teaching)
        answers = sum(int(lesson.is_full.sum()) for lesson in taught.persons)
        return cls(answers, before.f1 if before else None, after.f1 if after else None)


class LiveStudy:
    """It holds the folder's lock until it is closed. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        with ExitStack() as held:
            self.stored = study = held.enter_context(open_study(folder))
            self.scores = ScoreStore(study.options.model.model(), folder / SCORES)
            self.state = State.unscored(study, self.scores.model)
            self._held = held.pop_all()
        self.folder = folder
        self.undoable, self.redoable = deque[Step](maxlen=_MOST_STEPS), deque[Step]()
        # It rises whenever `state` is replaced, and goes on rising if the study is opened again.
        self.version = next(_VERSIONS)
        # From 0 to 1, while sentences are being scored.
        self.progress: float | None = None
        self.failure = ""
        # After each teaching since the study was opened.
        self.learning: list[Learnt] = []
        self._lock, self._is_closed = RLock(), False
        self._splitter = cache(split_sentences)
        self._read_for: list[Question] | None = None
        self._read: list[list[ReadBlock]] = []
        self._everyone: list[Answer] = []
        self.worker = Worker(self._catch_up)
        self.worker.wake()

    def change(self, title: str, changed: Callable[[State], Study]) -> None:
        """It is on the disk when this returns."""
        with self._lock:
            before = self.state.study
            self._adopt(changed(self.state))
            self.undoable.append(Step(title, before))
            self.redoable.clear()

    def take_back(self, step: str, is_redo: bool = False) -> None:
        steps, others = (self.undoable, self.redoable)[:: -1 if is_redo else 1]
        with self._lock:
            if not steps or steps[-1].id != step:
                raise Conflict("That is no longer the latest step: another tab has made a change.")
            before = self.state.study
            self._adopt(steps[-1].study)
            others.append(Step(steps.pop().title, before))

    def retry(self) -> None:
        self.failure = ""
        self.worker.wake()

    def close(self, last: Callable[[State], None] = lambda state: None) -> None:
        """`last` is called while the folder is still locked."""
        with self._lock:
            self._is_closed = True
        with self._held:
            self.worker.stop()
            self.scores.close()
            last(self.state)

    def _adopt(self, study: Study) -> None:
        if self._is_closed:
            raise Conflict("This study has been closed. Open it again.")
        state = self.state.changed_to(study)
        if state.is_ready and len(study.key_points) < len(self.state.study.key_points):
            # The page asks for these next, and beside the scoring they take twice as long.
            state.counts  # noqa: B018
        write_study(self.folder / DATABASE, study)
        self._show(state)
        self.worker.wake()

    def _show(self, state: State) -> None:
        self.state, self.version = state, next(_VERSIONS)

    def _catch_up(self) -> None:
        try:
            if not (state := self.state).is_settled:
                self._settle(self._with_reading(state))
                self.failure = ""
            self._use_idle_time()
        except Interrupted:
            raise
        except Exception as error:
            # Nobody is waiting for this thread, so the page has to say what went wrong.
            if not isinstance(error, KpaError):
                logger.exception("Scoring failed.")
            self.failure = str(error) if isinstance(error, KpaError) else first_line(error)
        finally:
            self.progress = None

    def _with_reading(self, state: State) -> State:
        """`state`, with the very answers that a recount would select, all of them scored."""
        if state.questions is self._read_for:
            return state

        def go_on(*_: int) -> None:
            self.worker.give_way()
            if self.state.questions is not state.questions:
                raise Interrupted

        def report(done: int, total: int) -> None:
            self.progress = done / max(total, 1)
            go_on()

        with between_batches(go_on):
            self._estimate_new_key_points(state)
            exact = self._selected_again(state)
            self._everyone = everyone_of(state.study)
            self._read = self._read_all(exact.questions, report)
        self._read_for = exact.questions
        with self._lock:
            go_on()
            if exact is not state:
                self._show(replace(exact, study=self.state.study))
            return self.state

    def _selected_again(self, state: State) -> State:
        """A key point such as "Don't know" brings in answers that were left out."""
        if self._read_for is None and state.study is self.stored:
            return state
        fresh = State.unscored(state.study, self.scores.model)
        return state if fresh.selected.answers == state.selected.answers else fresh

    def _read_all(self, questions: list[Question], report: OnProgress) -> list[list[ReadBlock]]:
        self.scores.matcher.forget([group for each in questions for _, group in each.blocks()])
        return read_questions(questions, self.scores.matcher, self._splitter, report)

    def _estimate_new_key_points(self, state: State) -> None:
        earlier = [each for blocks in self._read for each in blocks]
        topics = list(state.scored.topics)
        for at, (question, scores) in enumerate(zip(state.questions, topics, strict=True)):
            is_new = np.isnan(scores.values).all(axis=0)
            for block, group in question.blocks() if earlier else ():
                same = [
                    e for e in earlier if e.group == replace(group, key_points=e.group.key_points)
                ]
                for column in np.flatnonzero(is_new[block.key_points]).tolist() if same else ():
                    if guess := same[0].estimate(self.scores.matcher, group.key_points, column):
                        own = replace(block, key_points=[block.key_points[column]])
                        topics[at] = topics[at].with_block(own, guess)
        with self._lock:
            is_changed = any(a is not b for a, b in zip(topics, state.scored.topics, strict=True))
            if is_changed and self.state.questions is state.questions:
                self._show(replace(self.state, scored=replace(state.scored, topics=topics)))

    def _settle(self, state: State) -> None:
        study, model, taught = state.study, self.scores.model, None
        self.progress = None
        everyone = divide(self._everyone, study.key_points)
        labels = ModelLabels.of(study, everyone, model)
        if study.is_teachable:
            taught = teach_on(model, everyone, state.decided, labels)
        layer = taught.teaching.layer if taught else None
        topics = [
            TopicScores.of(question, [(e.block, e.by_answer(layer)) for e in blocks], taught)
            for question, blocks in zip(state.questions, self._read, strict=True)
        ]
        cut = sum(each.cut for blocks in self._read for each in blocks)
        learnt = Learnt.of(model, taught) if taught else Learnt(0, None, None)
        self.learning = [*(each for each in self.learning if each.answers < learnt.answers), learnt]
        model = taught_model(model, taught.teaching) if taught else model
        scored = Scored(model, bool(taught), topics, cut, labels)
        with self._lock:
            if (now := self.state).questions is state.questions:
                is_settled = has_same_labels(now.study, study)
                self._show(
                    replace(now, scored=scored, taught=taught, is_ready=True, is_settled=is_settled)
                )

    def _use_idle_time(self) -> None:
        """For what would otherwise hold up the first teaching, or the first new key point."""

        def is_idle() -> bool:
            self.worker.give_way()
            return self.state.is_settled

        for inputs in (each.inputs for blocks in self._read for each in blocks):
            for name in "vectors", "letters", "signals":
                if is_idle():
                    getattr(inputs, name)
        if is_idle():
            self.scores.flush()
        # The rows that a filter leaves out may have topics whose scores are still good.
        if is_idle() and not self.state.study.options.selection.where:
            self.scores.matcher.delete_unused()
        if is_idle():
            with suppress(KpaError):  # until there is something new to score, none is needed
                self.scores.loaded  # noqa: B018
