"""Which model's matches some labels correct, so that learning can start from that model."""

import logging
from pathlib import Path

from kpa_ray.corpus.columns import Columns, find_column
from kpa_ray.corpus.entries import read_texts
from kpa_ray.corpus.labels.datasets import DATABASE
from kpa_ray.corpus.labels.reviewed import BY_MODEL, is_summarys_matches
from kpa_ray.corpus.labels.splitting import noted_model
from kpa_ray.errors import KpaError
from kpa_ray.matchers.model import is_built_in, locate
from kpa_ray.study.store import read_study

logger = logging.getLogger(__name__)


def corrected_model(data: Path, columns: Columns | None) -> str | None:
    """Known of a study, a file in one, a copy of a matches.csv, and a split of any of these."""
    home = data.parent if data.is_file() else data
    try:
        if (home / DATABASE).is_file():
            return read_study(home / DATABASE).options.model.find()
        if not data.is_file():
            if noted := noted_model(data):
                locate(noted)
            return noted
    except KpaError:
        logger.warning("The model that %s corrects is not to be found. Name it as --model.", data)
        return None
    table = read_texts(data, "argument", columns or Columns())
    if not is_summarys_matches(table) or (at := find_column(table, ["decided_by"])) is None:
        return None
    return next(filter(is_built_in, (r.cells[at].removeprefix(BY_MODEL) for r in table.rows)), None)
