"""How a summary was made, in words for its readers."""

from collections import Counter
from pathlib import Path

from kpa_ray.corpus.pairing import EMPTY_TEXT, PLACEHOLDER
from kpa_ray.corpus.text.contacts import mask
from kpa_ray.errors import counted
from kpa_ray.study.compare import LEAST_GROUP, LEVEL
from kpa_ray.study.model_record import ModelRecord
from kpa_ray.study.results import StudyCounts
from kpa_ray.study.store import Study, file_name


def describe(study: Study, results: StudyCounts) -> dict[str, str]:
    """By heading."""
    options, selected, waves = study.options, results.selected, study.survey.waves
    model, selection, discovered = options.model, options.selection, options.discovered
    threshold = options.threshold or model.threshold
    answers, unmatched, cut = len(results.answers), len(results.unmatched), results.cut
    skipped = Counter(reason for _, reason in selected.skipped)
    given = len(results.key_points) - discovered
    unit = f"person (column {selection.respondent})" if selection.respondent else "answer"
    inputs = [f"{file_name(wave.source)}, {counted(len(wave.rows), 'row')}." for wave in waves]
    if len(waves) > 1:
        inputs = [f"Wave {number}: {each}" for number, each in enumerate(inputs, 1)]
        inputs.append("The bars cover all waves, and a person counts anew in each.")
    left_out = counted(selected.rows_filtered_out, "row")
    method = {
        "Input": " ".join(inputs),
        "Filter": f"{', '.join(selection.where)} left out {left_out}.",
        "Answers": f"{answers:,}: {answers - unmatched:,} matched, {unmatched:,} did not."
        + (f" {cut:,} had a sentence too long to be read in full." if cut else ""),
        "Not counted": f"{counted(skipped[EMPTY_TEXT], 'blank')} and "
        f'{counted(skipped[PLACEHOLDER], "placeholder")} such as "n/a".',
        "Key points": f"{given:,} given; {discovered:,} chosen from the answers' own sentences.",
        "Counting": f"Each sentence is matched on its own. Each {unit} counts once for a key "
        "point, and may count for several, so shares can add up to more than 100%. A share's base "
        "includes the answers that matched nothing.",
        "Model": f"{Path(model.name).name} ({model.fingerprint}).",
        "Threshold": f"{threshold:.2f}"
        + (
            ", the model's own."
            if threshold == model.threshold
            else f"; the model's own is {model.threshold:.2f}."
        ),
        "Sampling error": "Intervals are 95% Wilson intervals. They cover sampling error only, "
        "and assume a random sample.",
        "Matching error": matching_error(model),
        "Groups": "Each group is tested against all the others together (Fisher's exact test), at "
        f"{LEVEL:.0%} after Holm's correction for all comparisons in this report. Groups of fewer "
        f"than {LEAST_GROUP} are too small to judge, and are not tested.",
        "Privacy": "E-mail addresses and phone numbers are masked. Names and addresses are not.",
    }
    unused = {"Filter": not selection.where, "Groups": not selected.by}
    return {heading: mask(text) for heading, text in method.items() if not unused.get(heading)}


def matching_error(model: ModelRecord) -> str:
    names = "share_error", "precision", "recall"
    if not all(name in model.metrics for name in names):
        return "Not measured for this model. Read the quotes before you rely on the counts."
    error, precision, recall = (model.metrics[name]["strict"] for name in names)
    return (
        f"On its own validation data and at its own threshold, the model's shares were off by "
        f"{100 * error:.0f} points on average: {precision:.0%} of its matches were right, and it "
        f"found {recall:.0%} of the true ones. On these answers it may do worse."
    )
