"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

MODEL_HELP = "default, fast, overlap, paper-overlap, random, or a model folder."

Data = Annotated[
    Path | None,
    Option(
        metavar="DIR",
        help="A folder with the tables arguments_S, key_points_S and labels_S for each split S. "
        "By default ArgKP-2021, which is downloaded once.",
    ),
]
Topic = Annotated[
    str | None,
    Option(metavar="TEXT", help="The topic or survey question, for a table without one."),
]
Exhaustive = Annotated[
    bool,
    Option("--exhaustive", help="Let the cross-encoder read every pair, not only plausible ones."),
]
Json = Annotated[bool, Option("--json", help="Print every figure as JSON.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier work in the folder.")]
Workers = Annotated[int, Option(metavar="N", help="Workers that share each batch.")]
GpusPerWorker = Annotated[
    float | None,
    Option(
        metavar="G",
        help="From 0 to 1. By default KPA_RAY_GPUS_PER_WORKER, or else 1 if there are GPUs.",
    ),
]
Address = Annotated[
    str | None,
    Option(metavar="HOST:PORT", help="A cluster to join. By default RAY_ADDRESS, or else none."),
]
Storage = Annotated[
    str | None,
    Option(
        metavar="PLACE",
        help="A shared folder or a URI, for checkpoints and a copy of the results. "
        "By default KPA_RAY_STORAGE, or else none.",
    ),
]
Wait = Annotated[float, Option(metavar="MINUTES", help="How long to wait for room on the cluster.")]

_COLUMN_HELP = {
    "argument": "The column with the arguments' text.",
    "arg_id": "The column with the arguments' ids.",
    "key_point": "The column with the key points' text.",
    "key_point_id": "The column with the key points' ids.",
    "topic": "The column with the topic.",
    "stance": "The column with the stance.",
    "ignore": "A column to leave unread, such as a topic or stance that means something else. "
    "May be repeated.",
}


def with_column_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's `columns` parameter into one flag for each field of `Columns`."""

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        from kpa_ray.data.columns import Columns

        named = {role: value for role in _COLUMN_HELP if (value := given.pop(f"{role}_column"))}
        command(**given, columns=Columns(**named))

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "columns"]
    for role, text in _COLUMN_HELP.items():
        kind = list[str] if role == "ignore" else str
        flag = Annotated[kind | None, Option(metavar="NAME", help=text)]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                f"{role}_column", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag
            )
        )
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
