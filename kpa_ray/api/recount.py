"""`recount`: count a study again, scoring only what it has no scores for."""

from functools import partial

from kpa_ray.api.summarize import Names, OnProgress, as_list
from kpa_ray.corpus.codebook import read_codebook
from kpa_ray.corpus.columns import Columns, names_for
from kpa_ray.corpus.entries import TextSource, read_texts, source_path, topic_test
from kpa_ray.corpus.selection import Selection, select
from kpa_ray.corpus.survey import add_wave
from kpa_ray.errors import KpaError
from kpa_ray.io.files import StrPath, user_path
from kpa_ray.matchers.model import Model, check_threshold, deferred, with_threshold
from kpa_ray.report.summary.outputs import write_outputs
from kpa_ray.report.summary.tables import Summary, summary_of
from kpa_ray.study.folder import SCORES, check_unedited, open_study, saving
from kpa_ray.study.model_record import ModelRecord
from kpa_ray.study.questions import by_topic, check_size, for_study, language_warnings
from kpa_ray.study.results import score_and_count
from kpa_ray.study.scores import ScoreStore
from kpa_ray.study.store import Options, Study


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
        survey, codebook = stored.survey, stored.key_points
        if key_points is not None:
            book = read_texts(key_points, "key_point", columns)
            codebook, options.discovered = for_study(read_codebook(book, columns), book.source), 0
        if add is not None:
            texts, header = as_list(questions), survey.waves[0].header
            names = [
                *texts,
                *(header[at] for at in survey.roles.questions),
                *names_for("argument", columns),
            ]
            survey = add_wave(survey, read_texts(add, "argument", columns, names), columns, texts)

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
