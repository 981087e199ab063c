"""`recount`: count a study again, scoring only what it has no scores for."""

import logging
from functools import partial

from kpa_ray.api.summarize import Names, OnProgress, as_list
from kpa_ray.corpus.codebook import KeyPoint, read_codebook
from kpa_ray.corpus.columns import Columns, names_for
from kpa_ray.corpus.entries import TextSource, check_options, read_texts, source_path, topic_test
from kpa_ray.corpus.selection import Selection, select
from kpa_ray.corpus.survey import Survey, add_wave
from kpa_ray.corpus.text.contacts import LABEL
from kpa_ray.errors import KpaError, listed, quoted
from kpa_ray.io.files import StrPath, user_path
from kpa_ray.io.tables import Table
from kpa_ray.matchers.model import Model, check_threshold, deferred, with_threshold
from kpa_ray.report.summary.outputs import write_outputs
from kpa_ray.report.summary.tables import Summary, summary_of
from kpa_ray.study.folder import SCORES, check_unedited, open_study, saving
from kpa_ray.study.model_record import ModelRecord
from kpa_ray.study.questions import by_topic, check_size, for_study, language_warnings
from kpa_ray.study.results import score_and_count
from kpa_ray.study.scores import ScoreStore
from kpa_ray.study.store import Options, Study

logger = logging.getLogger(__name__)


def recount(
    study: StrPath,
    *,
    key_points: TextSource | None = None,
    threshold: float | None = None,
    by: Names | None = None,
    where: Names | None = None,
    respondent: str | None = None,
    reset: bool = False,
    add: TextSource | None = None,
    model: StrPath | Model | None = None,
    columns: Columns | None = None,
    questions: Names = (),
    overwrite: bool = False,
    on_progress: OnProgress | None = None,
) -> Summary:
    """Write the outputs of the folder `study` again, and keep the changes for the next count.

    What is None stays as it was; `reset` first clears the threshold, `by`, `where` and
    `respondent`. `add` is a new wave of answers, to which `columns` and `questions` apply.
    An output that was edited is replaced only with `overwrite`.
    """
    check_threshold(threshold)
    folder, columns = user_path(study), columns or Columns()
    if add is None and (questions or (key_points is None and columns != Columns())):
        raise KpaError(
            "The column flags are for the files of --add and --key-points. To read the study's own "
            "answers in another way, run `kpa-ray summarize` again."
        )
    report = partial(on_progress or (lambda stage, done, total: None), "Matching")
    with open_study(folder) as stored:
        replaced = check_unedited(folder, stored, source_path(key_points), overwrite)
        options = _changed(stored.options, reset, threshold, where, by, respondent)
        chosen = options.model.model() if model is None else deferred(model)
        if model is not None:
            options.model = ModelRecord.of(chosen)
        survey, codebook, texts = stored.survey, stored.key_points, as_list(questions)
        book = None if key_points is None else read_texts(key_points, "key_point", columns)
        wave = None if add is None else _read_wave(add, survey, columns, texts)
        check_options([table for table in (wave, book) if table], columns, topic=None)
        if book:
            codebook, options.discovered = for_study(read_codebook(book, columns), book.source), 0
            _name_the_dropped(stored.key_points, codebook, book.source)
        if wave:
            survey = add_wave(survey, wave, columns, texts)
            for condition in filter(LABEL.search, options.selection.where):
                logger.warning(
                    "The filter %s stands for a contact detail that the study does not keep, so "
                    "it recognises no row of %s. Check those rows yourself.",
                    *(quoted(condition), wave.source),
                )

        selected = select(survey, options.selection, topic_test(codebook, as_survey=True))
        asked = by_topic(selected.answers, codebook, will_discover=False)
        check_size(asked)
        if add is not None or options.selection.where != stored.options.selection.where:
            options.warnings = language_warnings(asked)
        chosen = with_threshold(chosen, options.threshold)
        scores = ScoreStore(chosen, folder / SCORES)
        results = score_and_count(selected, asked, scores.matcher, chosen.threshold, report)
        scores.close()

        summary, changed = (
            summary_of(results, chosen, folder, quotes=True),
            Study(survey, codebook, options),
        )
        with saving(folder, changed, replaced) as draft:
            write_outputs(draft, changed, results, summary, quotes=True)
        if key_points is not None and not options.selection.where:
            scores.matcher.delete_unused()
    return summary


def _read_wave(add: TextSource, survey: Survey, columns: Columns, texts: list[str]) -> Table:
    own = (survey.waves[0].header[at] for at in survey.roles.questions)
    return read_texts(add, "argument", columns, [*texts, *own, *names_for("argument", columns)])


def _name_the_dropped(before: list[KeyPoint], now: list[KeyPoint], source: str) -> None:
    kept = {*(point.text for point in now), *(point.id for point in now if not point.is_numbered)}
    if dropped := [quoted(k.text, 200) for k in before if not {k.text, k.id} & kept]:
        logger.warning(
            "These key points are not in %s, and are no longer counted: %s.",
            *(source, listed(dropped, len(dropped))),
        )


def _changed(
    before: Options,
    reset: bool,
    threshold: float | None,
    where: Names | None,
    by: Names | None,
    respondent: str | None,
) -> Options:
    selection = Selection() if reset else before.selection
    selection = Selection(
        selection.where if where is None else as_list(where),
        selection.by if by is None else as_list(by),
        selection.respondent if respondent is None else respondent,
    )
    threshold = threshold or (None if reset else before.threshold)
    return before.model_copy(update={"threshold": threshold, "selection": selection})
