import openpyxl
import pytest

from kpa_ray import Columns, KpaError
from kpa_ray.corpus.pairing import read_entries


def key_points(path, **columns):
    entries = read_entries(["An answer"], path, Columns(**columns))[1]
    return [(entry.id, entry.wording) for entry in entries]


@pytest.mark.parametrize(
    ("content", "expected", "guessed"),
    [
        ("code,label\nRENT,High rents", [("RENT", "High rents")], None),
        ("code,Key point text\nRENT_1,High rents", [("RENT_1", "High rents")], None),
        ("code,Wording\nRENT_1,Rents are high", [("RENT_1", "Rents are high")], "Wording"),
        ("code,description\nRents,too high", [("1", "Rents: too high")], "code"),
        (
            "code,description\n10,High rents\n20,Late buses\nNONE,No opinion",
            [("10", "High rents"), ("20", "Late buses"), ("NONE", "No opinion")],
            None,
        ),
        (
            "Theme,Code,Definition\nTravel,Buses,late\nTravel,Roads,\nCosts,Rents,high",
            [("1", "Buses: late"), ("2", "Roads"), ("3", "Rents: high")],
            "Code",
        ),
        (
            "code,theme,label\n1,Travel,Late buses\n2,Travel,Bad roads",
            [("1", "Late buses"), ("2", "Bad roads")],
            "label",
        ),
        (
            "Code;Label;Description\n1;Rents;high, ever, rising",
            [("1", "Rents: high, ever, rising")],
            None,
        ),
    ],
)
def test_the_text_is_found_and_a_guess_announced(write, caplog, content, expected, guessed):
    assert key_points(write("codes.csv", content)) == expected
    said = [record.getMessage().partition(": ")[2].partition(".")[0] for record in caplog.records]
    assert said == ([f"reading the text from '{guessed}'"] if guessed else [])


def test_a_header_of_labels_is_no_key_point(write):
    assert key_points(write("codes.txt", "Label\nHigh rents\n")) == [("1", "High rents")]


def test_the_answers_sheet_is_not_taken_for_the_codebook(tmp_path):
    book = openpyxl.Workbook()
    codes = book.create_sheet("Codes")
    for answer, code in ((["id", "text"], ["code", "label"]), ([1, "Too dear"], [7, "Rents"])):
        book.active.append(answer)
        codes.append(code)
    book.save(path := tmp_path / "survey.xlsx")
    with pytest.raises(KpaError, match=r"several sheets .* --key-point-sheet"):
        key_points(path)
    assert key_points(path, key_point_sheet="Codes") == [("7", "Rents")]
