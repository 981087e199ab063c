from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kpa_ray.corpus.text.sentences import is_placeholder, sentence_spans


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Fix roads. more parks!! Why not?", ["Fix roads.", "more parks!!", "Why not?"]),
        ("TOO DEAR.FIX IT", ["TOO DEAR.", "FIX IT"]),
        ("(1) Lower taxes (2) More buses", ["Lower taxes", "More buses"]),
        ("Two things: 1. roads 2. rents", ["Two things:", "roads", "rents"]),
        ("- roads\r\n- rents; parks\n• pools", ["roads", "rents", "parks", "pools"]),
        ("Traffic, rent, and more parks", ["Traffic", "rent", "more parks"]),
        ("I take route 35. It is slow.", ["I take route 35.", "It is slow."]),
        ('He said "no." Then he left', ['He said "no."', "Then he left"]),
        *(
            (text, [text])
            for text in (
                "Dr. Lee of the water dept. says it costs $3.50, e.g. on Oak St. now",
                "Services (water, roads, power) are good",
                "Rents rose by 1,200,000",
                "See www.Example.Org or write to Jo.Doe@example.org",
                "No more bars, condos, or hotels",
                "Tax is fine, however, rent is not",
                "42",
            )
        ),
    ],
)
def test_sentences(text, sentences):
    assert [text[start:end] for start, end in sentence_spans(text)] == sentences


@given(st.text('xyZ1.,;!)("-\n é', max_size=40))
def test_no_letter_is_lost_or_repeated(text):
    spans = sentence_spans(text)
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))
    kept = "".join(text[start:end] for start, end in spans)
    assert list(filter(str.isalpha, kept)) == list(filter(str.isalpha, text))


@pytest.mark.parametrize(
    "text", ["", " - ", "N/A", "n.a.", "No comment!", "None at this time", "?"]
)
def test_placeholders(text):
    assert is_placeholder(text)


@pytest.mark.parametrize("text", ["No", "Nothing works", "None of the buses", "5", "交通"])
def test_short_answers_are_no_placeholders(text):
    assert not is_placeholder(text)
