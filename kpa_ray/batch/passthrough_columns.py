"""The input's other columns, which the output keeps on request."""

from collections.abc import Sequence

from kpa_ray.corpus.columns import find_column, missing_column
from kpa_ray.corpus.entries import Layout
from kpa_ray.io.tables import Table

# Names of columns, or True for all that are not read anyway.
Keep = Sequence[str] | bool

_TAKEN = {
    *("arg_id", "key_point_id", "score", "match", "argument", "key_point"),
    *("topic", "stance", "sentence", "skipped"),
}


def passthrough_names(keep: Keep, tables: Sequence[Table], layouts: Sequence[Layout]) -> list[str]:
    """As the first file that has each one spells it."""
    names = []
    if keep is True:
        for table, layout in zip(tables, layouts, strict=True):
            names += [n for at, n in enumerate(table.header) if n and at not in layout.positions]
    elif keep:
        for name in [keep] if isinstance(keep, str) else keep:
            found = (t.header[at] for t in tables if (at := find_column(t, [name])) is not None)
            if (spelling := next(found, None)) is None:
                raise missing_column(tables[0], name, "Correct --keep.")
            names.append(spelling)
    return list(dict.fromkeys(names))


def output_names(names: Sequence[str]) -> list[str]:
    """A column whose name the output uses gets the prefix `input_`."""

    def renamed(name: str) -> str:
        return renamed(f"input_{name}") if name in names else name

    return [renamed(name) if name in _TAKEN else name for name in names]
