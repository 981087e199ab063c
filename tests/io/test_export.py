import csv
import json

import openpyxl
import pandas as pd
import pytest

import kpa_ray
from kpa_ray.io.headers import Wanted
from kpa_ray.io.tables import read_table

TEXTS = ["=1+1", "- a list", '@café, "so"\nsay', "'=already", "NA"]
ARGUMENTS = pd.DataFrame({"id": ["007", "-5", "=x", "1e5", "NA"], "text": TEXTS, "stance": -1})


def export(path, arguments=ARGUMENTS):
    return kpa_ray.match(arguments, ["café"], "random", out=path).pairs


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_tables_read_back_unchanged(tmp_path, suffix):
    pairs = export(tmp_path / f"out{suffix}")
    table = read_table(tmp_path / f"out{suffix}", "pairs", Wanted(lambda cells: True))
    back = pd.DataFrame([row.cells for row in table.rows], columns=table.header)
    assert table.header[:4] == ["arg_id", "key_point_id", "score", "match"]
    assert list(back["argument"]) == TEXTS
    assert list(back["arg_id"]) == list(ARGUMENTS["id"])
    assert list(back["stance"]) == ["-1"] * 5
    assert list(back["score"].astype(float)) == pytest.approx(list(pairs["score"]), abs=1e-12)


def test_no_text_becomes_a_formula(tmp_path):
    export(tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["argument"][:2] for row in rows] == ["'=", "'-", "'@", "''", "NA"]
    assert [row["arg_id"] for row in rows[:3]] == ["007", "-5", "'=x"]
    export(tmp_path / "out.xlsx", ARGUMENTS.assign(text=[*TEXTS[:4], "bell\x07"]))
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s", "n", "b"}


@pytest.mark.parametrize("suffix", [".json", ".p"])
def test_the_shared_task_format(tmp_path, suffix):
    pairs = export(tmp_path / f"out{suffix}")
    expected = {row.arg_id: {"1": row.score} for row in pairs.itertuples()}
    assert json.loads((tmp_path / f"out{suffix}").read_text()) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("out.json", ARGUMENTS.assign(id="1", topic=list("abcde")), "unique across topics"),
        ("out.xlsx", ["word " * 7000], "a cell has room for 32,767"),
        ("out.pdf", ARGUMENTS, "Cannot tell the format"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, arguments, message):
    with pytest.raises(kpa_ray.KpaError, match=message):
        export(tmp_path / name, arguments)
    assert not list(tmp_path.iterdir())
