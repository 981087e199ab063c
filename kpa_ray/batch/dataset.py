"""`score_dataset`: the scoring step, for a Ray Data pipeline of one's own."""

import hashlib
from typing import Any

import pyarrow
import ray.data

from kpa_ray.batch.inputs import read_key_points
from kpa_ray.batch.kept import Keep, kept_names, output_names
from kpa_ray.batch.ledger import new_ledger
from kpa_ray.batch.parts import Reject, understand
from kpa_ray.batch.pool import pool_options, size_pool
from kpa_ray.batch.scorer import Scored, Scorer, Task, check_top_k, with_kept
from kpa_ray.data.columns import Columns
from kpa_ray.data.entries import Entry, Layout, TextSource, check_options, table_entries, topic_test
from kpa_ray.data.rows import cell_text
from kpa_ray.data.tables import Table
from kpa_ray.errors import KpaError
from kpa_ray.files import StrPath
from kpa_ray.shipping import Parcel


def score_dataset(
    arguments: "ray.data.Dataset",
    key_points: TextSource,
    model: StrPath = "default",
    *,
    topic: str | None = None,
    columns: Columns | None = None,
    sentences: bool = False,
    threshold: float | None = None,
    top_k: int | None = None,
    keep: Keep = (),
    exhaustive: bool = False,
    workers: int | None = None,
    gpus_per_worker: float | None = None,
    batch_size: int = 512,
) -> "ray.data.Dataset":
    """A row for each pair, or for each argument's `top_k` pairs, in no fixed order.

    An argument that is not scored gets one row, with the reason in `skipped` and no score.
    Without an id column, an argument's id is a hash of its text, topic and stance.
    """
    if not isinstance(arguments, ray.data.Dataset):
        raise KpaError("The arguments must be a ray.data.Dataset. For files, use `batch`.")
    check_top_k(top_k)
    columns = columns or Columns()
    table = Table("The dataset", arguments.columns() or [], [])
    offer = read_key_points(key_points, columns)
    check_options([table, offer], columns, topic)
    entries = table_entries(offer, "key_point", columns, topic)
    layout = Layout.of(table, "argument", columns, topic, topic_test(entries, sentences))
    kept = kept_names(keep, [table], [layout])
    parcel = Parcel.of(model, exhaustive, threshold)
    pool = size_pool(workers, gpus_per_worker, parcel.has_encoder)
    parcel.ship()
    has_topics = layout.topic_at is not None or bool(layout.topic)
    task = Task(
        parcel, entries, has_topics, layout.stance_at is not None, top_k, sentences, new_ledger()
    )
    return arguments.map_batches(
        ScoreArguments,
        fn_constructor_args=(task, table.header, layout, kept),
        batch_size=batch_size,
        batch_format="pyarrow",
        **pool_options(pool, spare_cpu=True),
    )


class ScoreArguments:
    def __init__(self, task: Task, header: list[str], layout: Layout, kept: list[str]) -> None:
        self._scorer = Scorer(task)
        self._header, self._layout, self._kept = header, layout, kept

    def __call__(self, batch: pyarrow.Table) -> pyarrow.Table:
        rows = self._understand(batch)
        entries = [found for found in rows if isinstance(found, Entry)]
        with self._scorer.scoring(_digest(entries), entries) as scored:
            return self._table(batch, rows, entries, scored)

    def _table(
        self, batch: pyarrow.Table, rows: list[Entry | Reject], entries: list[Entry], scored: Scored
    ) -> pyarrow.Table:
        good = [row for row, found in enumerate(rows) if isinstance(found, Entry)]
        rejects = {row: found for row, found in enumerate(rows) if isinstance(found, Reject)}
        rejects |= {good[at]: Reject.of(entries[at], why) for at, why in scored.skipped.items()}

        pairs = scored.pairs.append_column("skipped", pyarrow.nulls(len(scored.pairs), "string"))
        unscored = [each._asdict() | {"skipped": each.reason} for each in rejects.values()]
        everything = pyarrow.concat_tables(
            [pairs, pyarrow.Table.from_pylist(unscored, pairs.schema)]
        )
        kept = batch.select(self._kept).rename_columns(output_names(self._kept))
        return with_kept(everything, kept, [*(good[at] for at in scored.owners), *rejects])

    def _understand(self, batch: pyarrow.Table) -> list[Entry | Reject]:
        layout = self._layout
        columns = {at: batch.column(self._header[at]).to_pylist() for at in layout.positions}
        rows = []
        for row in range(batch.num_rows):
            cells: list[Any] = [None] * len(self._header)
            for at, column in columns.items():
                cells[at] = cell_text(column[row])
            if layout.topic_at is not None and not cells[layout.topic_at].strip():
                cells[layout.topic_at] = layout.topic
            number = _digest([cells[at] for at in columns]) if layout.id_at is None else ""
            rows.append(understand(layout, cells, number, "the dataset"))
        return rows


def _digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
