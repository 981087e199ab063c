import pandas as pd
import pytest
from scipy.stats import fisher_exact

import kpa_ray
from kpa_ray import KpaError


def counts(summary, column="count"):
    return dict(zip(summary.key_points["key_point_id"], summary.key_points[column], strict=True))


def test_an_answer_counts_once_for_each_key_point_it_makes(summarize):
    summary = summarize()
    assert counts(summary) == {"traffic": 3, "rent": 1, "bus": 1}
    assert counts(summary, "share") == {"traffic": 0.6, "rent": 0.2, "bus": 0.2}
    assert summary.matches[["arg_id", "sentence"]].to_numpy().tolist() == [
        ["a1", "Traffic is terrible."],
        ["a1", "Rents are high."],
        ["a2", "Traffic is terrible"],
        ["a3", "Traffic is terrible"],
        ["a4", "buses are late"],
    ]
    assert summary.unmatched["arg_id"].tolist() == ["a5"]
    assert summary.skipped.to_numpy().tolist() == [
        ["a6", "only a placeholder"],
        ["a7", "empty text"],
    ]
    first = summary.key_points.iloc[0]
    assert (first["share_low"], first["share_high"]) == pytest.approx((0.2307, 0.8824), abs=1e-4)


@pytest.mark.parametrize("threshold", [None, 0.05, 0.9])
def test_match_gives_the_same_counts(sample, fast_model, threshold):
    texts = pd.read_csv(sample / "arguments_dev.csv")["argument"]
    answers = [*(f"{a}. {b}" for a, b in zip(texts, texts[::-1], strict=True)), "-"]
    given = pd.read_csv(sample / "key_points_dev.csv")[["key_point_id", "key_point"]]
    summary = kpa_ray.summarize(answers, given, fast_model, threshold=threshold)
    matched = kpa_ray.match(answers, given, fast_model, sentences=True, threshold=threshold)
    assert counts(summary) == counts(matched)
    assert counts(summary, "share") == counts(matched, "share")
    assert (
        len(summary.matches)
        == (matched.pairs["score"] >= (threshold or fast_model.threshold)).sum()
    )


def test_each_person_counts_once(summarize):
    summary = summarize(respondent="who")
    assert counts(summary)["traffic"] == 2
    assert set(summary.key_points["base"]) == {4}


def test_the_id_column_may_name_the_respondents(summarize, answers):
    assert counts(summarize(answers.assign(id="same"), respondent="id"))["traffic"] == 1


@pytest.mark.parametrize(
    ("where", "left_out", "traffic"),
    [
        (["area=North"], 3, 2),
        (["area!=north"], 4, 1),
        (["who=ann", "who=bob"], 4, 3),
        (["who!=ann", "area=south", "who!="], 5, 1),
    ],
)
def test_filters(summarize, where, left_out, traffic):
    summary = summarize(where=where)
    assert (summary.rows_filtered_out, counts(summary)["traffic"]) == (left_out, traffic)


def test_a_filter_does_not_renumber_the_rows(summarize, answers):
    assert summarize(answers.drop(columns="id"), where="who=bob").matches["arg_id"].item() == "3"


def test_a_polis_export_gets_a_hint_until_it_is_followed(summarize, caplog):
    polis = pd.DataFrame({"comment-body": "Traffic is terrible", "moderated": [1, -1, 0, -1]})
    assert summarize(polis, where="moderated!=-1").answers == 2
    assert "Polis" not in caplog.text
    summarize(polis)
    assert "rejected 2 comments" in caplog.text


def test_each_text_column_is_a_topic(summarize):
    table = pd.DataFrame(
        {
            "What is worst?": ["The traffic is terrible", "All the rents are high", "-"],
            "Area": "the far north",
            "What else?": ["Our buses are late", "", "That traffic is terrible"],
        }
    )
    for questions in ((), ["What is worst?", "what else?"]):
        found = summarize(table, questions=questions).key_points.query("count > 0")
        assert found[["topic", "key_point_id", "share"]].to_numpy().tolist() == [
            ["What is worst?", "traffic", 0.5],
            ["What is worst?", "rent", 0.5],
            ["What else?", "traffic", 0.5],
            ["What else?", "bus", 0.5],
        ]


def test_a_codebook_with_descriptions_and_a_catch_all(summarize):
    book = pd.DataFrame(
        {
            "id": ["1", "2", "9"],
            "label": ["Other", "Getting about", "Hobbies"],
            "description": ["", "terrible traffic or late buses", ""],
        }
    )
    summary = summarize(given=book)
    assert list(counts(summary).items()) == [("2", 4), ("9", 0), ("1", 1)]
    assert summary.matches.query("key_point_id == '1'")["arg_id"].tolist() == ["a5"]
    assert set(summary.matches["key_point_description"]) == set(book["description"])


@pytest.mark.parametrize(
    ("book", "expected"),
    [
        ({"code": ["T", "X"], "label": ["Terrible traffic", "Other"]}, {"T": 3, "X": 2}),
        ({"code": ["Traffic", "Other"], "description": ["it is terrible", ""]}, {"1": 3, "2": 2}),
    ],
)
def test_a_column_of_codes_holds_ids_or_labels(summarize, book, expected):
    assert counts(summarize(given=pd.DataFrame(book))) == expected


def test_match_reads_a_codebook_as_summarize_does():
    answers = ["The buses are late", "Terrible traffic", "I like parks"]
    book = pd.DataFrame(
        {"code": ["G", "P"], "label": ["Travel", "Parks"], "definition": ["late buses", ""]}
    )
    for command in (kpa_ray.match, kpa_ray.summarize):
        found = command(answers, book, "overlap").key_points
        assert found[["key_point_id", "key_point", "count"]].to_numpy().tolist() == [
            ["G", "Travel", 1],
            ["P", "Parks", 1],
        ]


def test_by_sentence_match_takes_the_question_for_the_topic_as_summarize_does():
    answers = pd.DataFrame(
        {"What about parks?": ["The parks are dirty", "Parks need more benches"]}
    )
    summary = kpa_ray.summarize(answers, ["Benches in parks", "Parks"], "overlap", threshold=0.4)
    for offer in (summary.key_points["key_point"].tolist(), summary.key_points):
        found = kpa_ray.match(answers, offer, "overlap", threshold=0.4, sentences=True).key_points
        assert found["count"].tolist() == summary.key_points["count"].tolist() == [1, 0]
        assert set(found["topic"]) == {"What about parks?"}


def test_questions_of_one_wording_stay_apart(summarize, write):
    header = "ResponseId,Q1,Q2\nResponse ID,Why?,Why?\n"
    summary = summarize(write("a.csv", header + "1,Our buses are late,The rents are high"))
    assert summary.matches["topic"].tolist() == ["Why? (Q1)", "Why? (Q2)"]


def test_a_topic_is_not_taken_from_the_key_points_silently(summarize, key_points, caplog):
    summarize(given=key_points.assign(topic=["A", "B", "B"]))
    assert "each is counted under every topic of the key points: 'A', 'B'" in caplog.text


def test_a_family_counts_an_answer_once(summarize, key_points):
    summary = summarize(given=key_points.assign(parent_id=["bus", "traffic", ""]))
    assert list(counts(summary, "family_count").items()) == [
        ("bus", 4),
        ("traffic", 3),
        ("rent", 1),
    ]
    assert counts(summary) == {"traffic": 3, "rent": 1, "bus": 1}


def test_groups_that_differ_are_marked_and_small_ones_are_not_judged(summarize):
    sizes = {"10": (60, 40), "2": (20, 80), "3": (41, 59), "": (5, 0)}
    rows = [
        (text, group)
        for group, numbers in sizes.items()
        for text, number in zip(("Terrible traffic", "Stamps"), numbers, strict=True)
        for _ in range(number)
    ]
    groups = summarize(pd.DataFrame(rows, columns=["text", "ward"]), by="ward").groups
    traffic = groups.query("key_point_id == 'traffic'")
    assert traffic[["group", "share", "difference", "too_small"]].to_numpy().tolist() == [
        ["2", 0.2, "lower", False],
        ["3", 0.41, "", False],
        ["10", 0.6, "higher", False],
        ["(blank)", 1.0, "", True],
    ]
    # The least of nine tests: three groups for each of three key points.
    alone = fisher_exact([[20, 80], [106, 99]], "less").pvalue
    assert traffic["p_value"].min() == pytest.approx(9 * 2 * alone)


def test_chance_alone_marks_nothing(summarize):
    texts = pd.Series(["Terrible traffic", "High rents", "Late buses", "Stamps"])
    table = pd.DataFrame({"text": texts.sample(2000, replace=True, random_state=1)})
    groups = summarize(table.assign(ward=list(range(40)) * 50), by="ward").groups
    assert groups["p_value"].notna().all() and not groups["difference"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "area"}, "Write COLUMN=VALUE"),
        ({"where": "aera=north"}, "no column 'aera'.*--where"),
        ({"where": "area=east"}, "leaves no row.*holds 'north', 'south'"),
        ({"by": "ward"}, "no column 'ward'.*--by"),
        ({"respondent": "name"}, "no column 'name'.*--respondent"),
        ({"questions": ["text", "more"]}, "no column 'more'.*--argument-column"),
        ({"threshold": 1.5}, "--threshold is 1.5"),
        ({"discover": 0}, "--discover is '0'"),
        ({"arguments": ["-", "No comment."]}, "has no answers"),
        ({"given": pd.DataFrame([[*"abc"]], columns=["key_point", "n", "n"])}, "two columns"),
        ({"given": ["", " "]}, "has no key points"),
        ({"arguments": pd.DataFrame({"text": "a b", "n": range(101)}), "by": "n"}, "101 groups"),
        ({"given": pd.DataFrame({"key_point": ["a"], "parent_id": "7"})}, "row 1.*'7', which no"),
        ({"given": pd.DataFrame({"key_point": "a", "parent_id": [2, 1]})}, "in a circle"),
        ({"given": pd.DataFrame({"key_point": ["a"], "topic": "B"}), "topic": "A"}, "'A'.*'B'"),
    ],
)
def test_bad_input_writes_nothing(summarize, tmp_path, options, message):
    with pytest.raises(KpaError, match=message):
        summarize(out=tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())
