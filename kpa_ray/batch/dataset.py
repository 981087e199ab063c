"""`score_dataset`: the scoring step, for a Ray Data pipeline of one's own."""

import hashlib
from typing import Any

import pyarrow
import ray.data

from kpa_ray.batch.crash_log import new_crash_log
from kpa_ray.batch.inputs import read_key_points
from kpa_ray.batch.parts import Reject, parse_row
from kpa_ray.batch.passthrough_columns import Keep, output_names, passthrough_names
from kpa_ray.batch.pool import pool_options, size_pool
from kpa_ray.batch.scorer import PartScorer, ScoredPart, ScoringTask, check_top_k, with_passthrough
from kpa_ray.corpus.codebook import read_codebook
from kpa_ray.corpus.columns import Columns
from kpa_ray.corpus.entries import (
    Entry,
    Layout,
    TextSource,
    check_options,
    topic_test,
)
from kpa_ray.errors import KpaError
from kpa_ray.io.files import StrPath
from kpa_ray.io.rows import cell_text
from kpa_ray.io.tables import Table
from kpa_ray.runtime.shipping import PortableModel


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
    entries = read_codebook(offer, columns, topic)
    layout = Layout.of(table, "argument", columns, topic, topic_test(entries, sentences))
    passthrough = passthrough_names(keep, [table], [layout])
    portable = PortableModel.of(model, exhaustive, threshold)
    pool = size_pool(workers, gpus_per_worker, portable.has_encoder)
    portable.ship()
    has_topics = layout.topic_at is not None or bool(layout.topic)
    task = ScoringTask(
        portable,
        entries,
        has_topics,
        layout.stance_at is not None,
        top_k,
        sentences,
        new_crash_log(),
    )
    return arguments.map_batches(
        ScoreArguments,
        fn_constructor_args=(task, table.header, layout, passthrough),
        batch_size=batch_size,
        batch_format="pyarrow",
        **pool_options(pool, spare_cpu=True),
    )


class ScoreArguments:
    def __init__(
        self, task: ScoringTask, header: list[str], layout: Layout, passthrough: list[str]
    ) -> None:
        self._scorer = PartScorer(task)
        self._header, self._layout, self._kept = header, layout, passthrough

    def __call__(self, batch: pyarrow.Table) -> pyarrow.Table:
        rows = self._parse_rows(batch)
        entries = [found for found in rows if isinstance(found, Entry)]
        with self._scorer.scoring(_digest(entries), entries) as scored:
            return self._table(batch, rows, entries, scored)

    def _table(
        self,
        batch: pyarrow.Table,
        rows: list[Entry | Reject],
        entries: list[Entry],
        scored: ScoredPart,
    ) -> pyarrow.Table:
        good = [row for row, found in enumerate(rows) if isinstance(found, Entry)]
        rejects = {row: found for row, found in enumerate(rows) if isinstance(found, Reject)}
        rejects |= {good[at]: Reject.of(entries[at], why) for at, why in scored.skipped.items()}

        pairs = scored.pairs.append_column("skipped", pyarrow.nulls(len(scored.pairs), "string"))
        unscored = [each._asdict() | {"skipped": each.reason} for each in rejects.values()]
        everything = pyarrow.concat_tables(
            [pairs, pyarrow.Table.from_pylist(unscored, pairs.schema)]
        )
        passthrough = batch.select(self._kept).rename_columns(output_names(self._kept))
        return with_passthrough(
            everything, passthrough, [*(good[at] for at in scored.owners), *rejects]
        )

    def _parse_rows(self, batch: pyarrow.Table) -> list[Entry | Reject]:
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
            rows.append(parse_row(layout, cells, number, "the dataset"))
        return rows


def _digest(content: object) -> str:
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
