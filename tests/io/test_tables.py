import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpa_ray.errors import KpaError
from kpa_ray.io.delimited import escape_formula, unescape_formula
from kpa_ray.io.headers import Wanted
from kpa_ray.io.tables import read_table

ROWS = [["007", "Café, naïve"], ["1e5", "None"], ["NA", 'Two\nlines, "quoted"']]
CSV = 'id,text\n007,"Café, naïve"\n1e5,None\nNA,"Two\nlines, ""quoted"""\n'


def read(source):
    table = read_table(source, "texts", Wanted(lambda cells: "text" in cells))
    return table.header, [row.cells for row in table.rows]


@pytest.mark.parametrize(
    "content",
    [
        CSV.encode(),
        CSV.encode("utf-8-sig"),
        CSV.encode("utf-16"),
        CSV.encode("cp1252"),
        f"sep=,\n{CSV}",
        f"Survey results\n\n{CSV}\n,\n",
        'id;text\r\n007;Café, naïve\r\n1e5;None\r\nNA;"Two\nlines, ""quoted"""\r\n',
        'id\ttext\n007\tCafé, naïve\n1e5\tNone\nNA\t"Two\nlines, ""quoted"""',
    ],
)
def test_cells_stay_as_typed(write, content):
    assert read(write("a.csv", content)) == (["id", "text"], ROWS)


@pytest.mark.parametrize("suffix", [".xlsx", ".parquet", ".jsonl"])
def test_other_formats(tmp_path, suffix):
    frame, path = pd.DataFrame(ROWS, columns=["id", "text"]), tmp_path / f"a{suffix}"
    if suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        (frame.to_excel if suffix == ".xlsx" else frame.to_parquet)(path, index=False)
    assert read(path) == (["id", "text"], ROWS)


def test_one_column_keeps_its_commas_and_its_blank_answers(write):
    assert read(write("a.csv", "text\nRoads, buses; rents\n\nParks\n\n"))[1] == [
        ["Roads, buses; rents"],
        [""],
        ["Parks"],
    ]


def test_numbers_and_gaps_in_a_frame():
    frame = pd.DataFrame({"id": [1, None], "text": [pd.NA, "\ud800"]}, dtype=object)
    assert read(frame)[1] == [["1", ""], ["", "?"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", 'id,text\n1,fine\n2,"open\n3,swallowed\n', "line 3 has a quote"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,one,two\n', "line 4 has 3 cells"),
        ("a.jsonl", '{"text": "a"}\n{oops\n', "line 2 is not"),
        ("a.jsonl", "[1]", "line 1 is not an object"),
        ("a.xlsx", "text", "not a readable workbook"),
        ("a.parquet", "text", "not a readable Parquet"),
        ("a.docx", "text", "not a known kind"),
    ],
)
def test_broken_files(write, name, content, message):
    with pytest.raises(KpaError, match=f"{name}.*{message}"):
        read(write(name, content))


@given(st.text("'=+-@ \t1a."))
def test_escaping_a_formula_can_be_undone(cell):
    escaped = escape_formula(cell)
    assert unescape_formula(escaped) == cell
    assert not escaped.lstrip().startswith(("=", "@"))


@pytest.mark.parametrize(
    "lines",
    [
        ["ref,feedback,type", "1,Traffic,complaint", "2,Rents,text", "3,Buses,idea"],
        [",feedback,type", "1,Rents,text", "2,Buses,idea"],
        ["How should we contact you?", "email", "text", "letter"],
    ],
)
def test_an_answer_is_never_taken_for_the_header(write, lines):
    header, rows = read(write("a.csv", "\n".join(lines)))
    assert [",".join(cells) for cells in [header, *rows]] == lines


@pytest.mark.parametrize("separator", [";", "\t", "|", None])
@pytest.mark.parametrize("comma", [", ", ","])
def test_commas_in_every_answer_do_not_make_a_title_of_the_header(write, separator, comma):
    texts = [f"Answer {n}{comma}and more" for n in range(3)]
    rows = [["Name", "Feedback"], *(["Ann", text] for text in texts)]
    if separator is None:  # in one column, only the space tells a comma from a separator
        rows = [[row[1].replace(comma, ", ")] for row in rows]
    header, body = read(write("a.csv", "\n".join((separator or "").join(row) for row in rows)))
    assert [header, *body] == rows


@pytest.mark.parametrize("start", [4, -60])
def test_a_damaged_parquet_file_is_refused(tmp_path, start):
    pd.DataFrame({"text": ["Late buses"] * 9}).to_parquet(path := tmp_path / "a.parquet")
    content = bytearray(path.read_bytes())
    content[start : start + 50] = b"\xff" * 50
    path.write_bytes(content)
    with pytest.raises(KpaError, match="not a readable Parquet"):
        read(path)
