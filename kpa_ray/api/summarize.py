"""`summarize`: from a table of answers to a study, with its counts, quotes and report."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Literal

from kpa_ray.corpus.codebook import read_codebook
from kpa_ray.corpus.columns import Columns
from kpa_ray.corpus.entries import TextSource, check_options, read_texts, source_path, topic_test
from kpa_ray.corpus.filters import in_masked_terms
from kpa_ray.corpus.selection import Selection, select
from kpa_ray.corpus.survey import read_survey
from kpa_ray.errors import KpaError, quoted
from kpa_ray.io.files import StrPath, user_path
from kpa_ray.matchers.model import Model, check_threshold, load, with_threshold
from kpa_ray.report.summary.outputs import write_outputs
from kpa_ray.report.summary.tables import Summary, summary_of
from kpa_ray.study.discovery.coverage import MOST_AUTOMATIC
from kpa_ray.study.discovery.discover import add_key_points
from kpa_ray.study.folder import SCORES, new_study, saving
from kpa_ray.study.model_record import ModelRecord
from kpa_ray.study.questions import by_topic, check_size, for_study, language_warnings
from kpa_ray.study.results import score_and_count
from kpa_ray.study.scores import ScoreStore
from kpa_ray.study.store import Options, Study

logger = logging.getLogger(__name__)

# Called with the stage, "Discovering" or "Matching", the work done in it, and its total.
OnProgress = Callable[[str, int, int], None]
Names = str | Sequence[str]

_MOST_DISCOVERED = 200


def summarize(
    arguments: TextSource,
    key_points: TextSource | None = None,
    model: StrPath | Model = "default",
    *,
    out: StrPath | None = None,
    topic: str | None = None,
    columns: Columns | None = None,
    questions: Names = (),
    where: Names = (),
    by: Names = (),
    respondent: str | None = None,
    discover: int | Literal["auto"] | None = None,
    threshold: float | None = None,
    quotes: bool = True,
    overwrite: bool = False,
    on_progress: OnProgress | None = None,
) -> Summary:
    """Count the key points that answers make, and write a study into the folder `out`.

    `questions` names the text columns, if there are several. Without `key_points` they are
    discovered; `discover` is how many for each topic and stance, besides any that are given.
    """
    check_threshold(threshold)
    _check_number(discover)
    discover = discover or ("auto" if key_points is None else None)
    report = on_progress or (lambda stage, done, total: None)
    columns, texts, by = columns or Columns(), as_list(questions), as_list(by)

    table = read_texts(arguments, "argument", columns, texts[:1])
    books = [] if key_points is None else [read_texts(key_points, "key_point", columns)]
    check_options([table, *books], columns, topic)
    codebook = [k for book in books for k in for_study(read_codebook(book, columns), book.source)]
    survey = read_survey(table, columns, topic, texts, others=[*by, respondent or ""])
    where = in_masked_terms(as_list(where), table, survey.waves[0])
    selection = Selection(where, by, respondent)
    selected = select(survey, selection, topic_test(codebook, as_survey=True))
    asked = by_topic(selected.answers, codebook, will_discover=bool(discover))
    check_size(asked, MOST_AUTOMATIC if discover == "auto" else discover or 0)
    warnings = language_warnings(asked)

    out, inputs = None if out is None else user_path(out), map(source_path, (arguments, key_points))
    with new_study(out, overwrite, *inputs) if out else nullcontext() as folder:
        loaded = load(model)
        model, discovered = with_threshold(loaded, threshold), 0
        scores = ScoreStore(model, folder / SCORES if folder and quotes else None)
        if discover:
            on_sentences = partial(report, "Discovering")
            discovered = add_key_points(asked, discover, scores.loaded, model.name, on_sentences)
            codebook = [point for question in asked for point in question.key_points]
            if not quotes:
                logger.warning(
                    "The discovered key points are people's own sentences. Read them before you "
                    "share the report."
                )
        results = score_and_count(
            selected, asked, scores.matcher, model.threshold, partial(report, "Matching")
        )
        scores.close()

        summary = summary_of(results, model, out, quotes)
        if folder:
            options = Options(
                model=ModelRecord.of(loaded),
                threshold=threshold,
                selection=selection,
                discovered=discovered,
                warnings=warnings,
            )
            study = Study(survey, codebook, options)
            with saving(folder, study if quotes else None, replaced={}) as draft:
                write_outputs(draft, study, results, summary, quotes)
    return summary


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_number(discover: object) -> None:
    if discover not in (None, "auto", *range(1, _MOST_DISCOVERED + 1)):
        raise KpaError(
            f"--discover is {quoted(str(discover))}. Give auto, or a number from 1 to "
            f"{_MOST_DISCOVERED}."
        )
