import pytest

from kpa_ray.corpus.text.clauses import clause_spans


@pytest.mark.parametrize(
    ("text", "clauses"),
    [
        ("", []),
        ("rents are too high.", []),
        ("it costs 1,500.50 a month", []),
        ("traffic, rent and crime", ["traffic", "rent", "crime"]),
        (
            "well, rents are too high. buses are late and dirty",
            ["well, rents are too high", "buses are late and dirty"],
        ),
    ],
)
def test_clauses(text, clauses):
    assert [text[start:end] for start, end in clause_spans(text)] == clauses
