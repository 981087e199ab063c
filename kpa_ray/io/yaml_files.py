"""Reading the YAML files that users write, strictly: a slip is an error, never a default."""

import difflib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import yaml

from kpa_ray.errors import KpaError, listed, quoted
from kpa_ray.io.files import read_file


def read_fields(path: Path, example: str) -> dict[Any, Any]:
    data = read_file(path)
    try:
        fields = yaml.safe_load(data)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise KpaError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):
        raise KpaError(f"{path} must hold fields and their values, such as `{example}`.")
    _refuse_repeats(path, yaml.compose(data, yaml.SafeLoader), set())
    return fields


def check_names(names: Iterable[Any], known: Collection[str], source: object) -> None:
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"Use {listed(known, 99)}."
            raise KpaError(f"{source} has the unknown field {quoted(str(name))}. {hint}")


def _refuse_repeats(path: Path, node: Any, seen: set[int]) -> None:
    # Through aliases, a node can be met many times, and within itself.
    if node.id == "scalar" or id(node) in seen:
        return
    seen.add(id(node))
    children = node.value
    if node.id == "mapping":
        names = [key.value for key, _ in node.value]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise KpaError(f"{path} sets {listed(sorted(repeated))} twice. Keep one of the values.")
        children = [value for _, value in node.value]
    for child in children:
        _refuse_repeats(path, child, seen)
