import shutil
import sqlite3
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kpa_ray
from kpa_ray import Columns, KpaError, recount
from kpa_ray.io.folders import locked_folder
from kpa_ray.matchers.encoders.encoder import Encoder
from kpa_ray.study.store import read_study
from tests import commands

TEXTS = [
    *("Traffic is terrible. Rents are high", "late buses, high rents, parks", "Stamps", "n/a"),
    *("Ring 512-555-0143; the buses are late", "=More parks\nplease", "TERRIBLE TRAFFIC!", ""),
]
POINTS = ["Terrible traffic", "High rents", "Late buses", "More parks", "Other"]
ROWS = st.fixed_dictionaries(
    {
        "What is wrong?": st.sampled_from(TEXTS),
        "stance": st.sampled_from(["", "pro", "con"]),
        "area": st.sampled_from(["North", "north", "South", ""]),
        "who": st.sampled_from(["ann@example.org", "bob@example.org", "cy", ""]),
    }
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "threshold": st.sampled_from([0.2, 0.5, 1]),
        "by": st.lists(st.sampled_from(["area", "who"]), max_size=2),
        "where": st.lists(st.sampled_from(["area=north", "who!=cy", "stance!=con"]), max_size=2),
        "respondent": st.just("who"),
    },
)


@st.composite
def codebooks(draw):
    texts = draw(st.lists(st.sampled_from(POINTS), min_size=1, unique=True))
    rows = [
        {
            "key_point": text,
            "stance": draw(st.sampled_from([0, 0, 1, -1])),
            "description": draw(st.sampled_from(["", "", "stamps"])),
            "parent_id": draw(st.sampled_from(["", *range(1, number)])),
            "owner": f"desk {number}",
        }
        for number, text in enumerate(texts, 1)
    ]
    return pd.DataFrame(rows)


def outputs(folder):
    sheets = pd.read_excel(folder / "summary.xlsx", sheet_name=None)
    files = {n: (folder / n).read_bytes() for n in ("report.html", "key_points.csv", "matches.csv")}
    return files | {title: sheet.to_csv() for title, sheet in sheets.items()}


@settings(max_examples=20)
@given(
    rows=st.lists(ROWS, max_size=10),
    steps=st.lists(
        st.tuples(OPTIONS, st.none() | codebooks(), st.booleans()), min_size=2, max_size=3
    ),
    book=codebooks(),
)
def test_a_recount_writes_what_a_fresh_summary_does(rows, steps, book):
    counted_by_any_filter = {"What is wrong?": TEXTS[0], "area": "North", "who": "dee"}
    answers, (options, _, _) = (
        pd.DataFrame([*rows, counted_by_any_filter], columns=[*counted_by_any_filter, "stance"]),
        steps[0],
    )
    summarize = partial(kpa_ray.summarize, model="overlap", questions="What is wrong?")
    with tempfile.TemporaryDirectory() as name:
        study, fresh = Path(name, "study"), Path(name, "fresh")
        summarize(answers, book, out=study, **options)
        for changes, edited, reset in steps[1:]:
            recount(study, key_points=edited, reset=reset, **changes)
            options, book = ({} if reset else options) | changes, book if edited is None else edited
            summarize(answers, book, out=fresh, overwrite=True, **options)
            assert outputs(study) == outputs(fresh)


@pytest.fixture
def study(summarize, tmp_path):
    return summarize(out=tmp_path / "study").folder


@pytest.fixture
def read(monkeypatch):
    """What each kind of encoder has been given to read since the last look."""
    seen, run = [], Encoder._run

    def noting(self, inputs, pool):
        seen.extend((self.kind, self.tokenizer.decode(each["input_ids"])) for each in inputs)
        return run(self, inputs, pool)

    def since():
        found = seen.copy()
        seen.clear()
        return found

    monkeypatch.setattr(Encoder, "_run", noting)
    return since


def test_an_edit_computes_only_what_it_touches(
    summarize, answers, key_points, gated_folder, read, tmp_path
):
    options = {"model": kpa_ray.load(gated_folder, exhaustive=True), "threshold": 1e-9}
    study = summarize(out=tmp_path / "study", **options).folder
    assert {kind for kind, _ in read()} == {"bi-encoder", "cross-encoder"}

    recount(study, key_points=key_points.assign(parent_id=["bus", "", ""])[::-1], by="area")
    assert not read()

    key_points.loc[1, "key_point"] = "Dear flats"
    found, texts = recount(study, key_points=key_points), read()
    assert {kind for kind, _ in texts} == {"bi-encoder", "cross-encoder"}
    assert all("dear flats" in text for _, text in texts)
    pd.testing.assert_frame_equal(found.matches, summarize(**options).matches, atol=1e-4)

    read()
    recount(study, add=["Traffic is terrible", "The zoo is shut"])
    assert (texts := read()) and all("zoo is shut" in text for _, text in texts)


def test_behind_a_gate_an_edit_gives_the_scores_of_a_fresh_run(sample, gated_folder, tmp_path):
    answers, book = sample / "arguments_dev.csv", pd.read_csv(sample / "key_points_dev.csv")
    kpa_ray.summarize(answers, book[1:], gated_folder, out=tmp_path / "study", threshold=1e-9)
    book.loc[1, "key_point"] = book.loc[2, "key_point"] + " too"
    fresh = kpa_ray.summarize(answers, book, gated_folder, threshold=1e-9)
    found = recount(tmp_path / "study", key_points=book)
    pd.testing.assert_frame_equal(found.matches, fresh.matches, atol=1e-4)


def test_a_moved_study_is_counted_without_its_model(summarize, gated_folder, tmp_path):
    model = shutil.copytree(gated_folder, tmp_path / "model")
    study = summarize(model=model, out=tmp_path / "study").folder.rename(tmp_path / "moved")
    model = model.rename(tmp_path / "elsewhere")
    result = commands.python(
        "-X", "importtime", "-m", "kpa_ray", "recount", study, "--threshold", 0.9
    )
    assert "threshold 0.90" in result.stdout and "| kpa_ray" in result.stderr
    assert not {"torch", "ray", "nltk"} & {*result.stderr.split()}
    with pytest.raises(KpaError, match=r"no longer at .*model\. Pass its folder as --model"):
        recount(study, key_points=["New"])
    summary = recount(study, key_points=["New"], model=model)
    assert kpa_ray.match(["New"], ["New"], summary.model).model.threshold == 0.9


def test_discovered_key_points_stay(answers, fast_model, tmp_path):
    study = kpa_ray.summarize(answers, model=fast_model, out=tmp_path / "study").folder
    before = outputs(study)
    recount(study, where="area=north")
    recount(study, reset=True)
    assert outputs(study) == before


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"torn")])
def test_what_a_model_computed_can_be_lost(summarize, gated_folder, tmp_path, damage):
    before = summarize(model=gated_folder, out=tmp_path / "study", threshold=1e-9)
    files = [path for path in (before.folder / "scores").rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".parquet", ".safetensors"}
    for path in files:
        damage(path)
    pd.testing.assert_frame_equal(recount(before.folder).matches, before.matches, atol=1e-4)


def test_scores_against_earlier_key_points_do_not_pile_up(study):
    for text in ("Parks", "Rents"):
        recount(study, key_points=[text])
    assert len(list(study.glob("scores/*/*.parquet"))) == 1


def test_edited_outputs_are_not_lost_and_other_files_stay(study, monkeypatch):
    monkeypatch.chdir(study)
    Path("notes.txt").write_text("mine")
    for name, remedy in (
        ("matches.csv", "Pass it as --checked"),
        ("key_points.csv", "Pass it as --key-points"),
    ):
        edited = Path(name).read_text("utf-8").replace("High rents", "Stamps")
        Path(name).write_text(edited, "utf-8")
        with pytest.raises(KpaError, match=f"{name} has been edited.*{remedy}"):
            recount(".", threshold=0.3)
        assert Path(name).read_text("utf-8") == edited
        recount(".", **({"overwrite": True} if name == "matches.csv" else {"key_points": name}))
    assert "Stamps" in recount(".").key_points["key_point"].tolist()
    assert Path("notes.txt").read_text() == "mine"


def test_an_edit_during_a_recount_is_not_lost_either(study):
    with pytest.raises(KpaError, match="was saved during the recount"):
        recount(study, on_progress=lambda *_: (study / "matches.csv").write_text("mine"))
    assert (study / "matches.csv").read_text() == "mine"


def test_no_contact_is_stored_yet_people_are_told_apart(summarize, tmp_path, caplog):
    answers = pd.DataFrame(
        {
            "Problems?": "Terrible traffic. Ring 512-555-0143",
            "mail": ["jo@example.org", "JO@example.org", "al@example.org", "test@example.org"],
            "phone": ["5125550199", "06.12345678", "+44 20 7946 0958", ""],
            "weight": "1.2345678901",
        }
    )
    answers.to_csv(path := tmp_path / "from jo@example.org.csv", index=False)
    book = ["Terrible traffic"]
    options = {"where": "mail!=test@example.org", "questions": answers.columns[0]}
    study = summarize(path, book, out=tmp_path / "study", **options).folder
    summary = recount(study, respondent="mail", add=answers[:2])
    assert summary.groups.query("key_point_id == '1'")["count"].tolist() == [2, 1]
    stored = [path.read_bytes().decode(errors="replace") for path in study.glob("*.*")]
    stored += [pd.read_parquet(path).to_csv() for path in study.rglob("*.parquet")]
    for contact in ("example.org", "555-01", "5125550199", "7946 0958", "06.1234", str(tmp_path)):
        assert contact not in "".join(stored)
    assert "1.2345678901" in "".join(stored)
    assert "stands for a contact detail that the study does not keep" in caplog.text
    with pytest.raises(KpaError, match="--where names a contact detail"):
        recount(study, where="mail!=al@example.org")


def test_the_analysts_own_words_are_not_taken_for_contacts(summarize, tmp_path):
    bills = ["Bill 235-2024", "Bill 236-2024"]
    answers = pd.DataFrame({"text": "Repeal the ordinance", "topic": bills, "size": "501-1000"})
    study = summarize(answers, ["Repeal ordinance 245-2023"], out=tmp_path / "study").folder
    summary = recount(study, add=answers.assign(text="No"), where="size=501-1000", by="size")
    assert summary.key_points[["topic", "key_point", "count", "base"]].to_numpy().tolist() == [
        [bill, "Repeal ordinance 245-2023", 1, 2] for bill in bills
    ]
    assert set(summary.groups["group"]) == {"1", "2", "501-1000"}


def test_key_points_that_a_new_codebook_drops_are_named(study, key_points, caplog):
    recount(study, key_points=key_points[:2].assign(key_point=["Jams", "High rents"]))
    assert "no longer counted: 'Late buses'." in caplog.text


def test_a_study_without_quotes_says_why_it_cannot_be_counted(summarize, tmp_path):
    study = summarize(quotes=False, out=tmp_path / "study").folder
    assert not (study / "scores").exists()
    with pytest.raises(KpaError, match="was made with --no-quotes, so it stores no answers"):
        recount(study)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 2}, "--threshold is 2"),
        ({"add": ["Rents"], "columns": Columns(stance="side")}, "'side'"),
        ({"by": "ward"}, "no column 'ward'.*--by"),
        ({"where": "area=east"}, "leaves no row"),
        ({"key_points": pd.DataFrame({"key_point": ["a"], "parent_id": "7"})}, "'7', which no"),
        ({"key_points": "missing.csv"}, "does not exist"),
        ({"model": "missing"}, "Unknown model"),
        ({"questions": "text"}, "for the files of --add"),
        ({"columns": kpa_ray.Columns(ignore="area")}, "for the files of --add"),
        ({"add": pd.DataFrame({"id": [1, 1], "text": "a"})}, "duplicate id"),
    ],
)
def test_bad_input_changes_nothing(study, options, message):
    before = {path: path.read_bytes() for path in study.rglob("*.*")}
    with pytest.raises(KpaError, match=message):
        recount(study, **options)
    assert {path: path.read_bytes() for path in study.rglob("*.*")} == before


def test_what_is_no_study_of_this_release_is_named(study, tmp_path):
    with locked_folder(study), pytest.raises(KpaError, match="Another run is writing"):
        recount(study)
    with closing(sqlite3.connect(study / "study.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(KpaError, match="format version 99"):
        recount(study)
    (study / "study.sqlite").write_text("torn " * 100)
    with pytest.raises(KpaError, match="not a database"):
        recount(study)
    for path, message in (tmp_path, "has no study.sqlite"), (tmp_path / "x", "is not a folder"):
        with pytest.raises(KpaError, match=message):
            recount(path)


@pytest.mark.drill
@pytest.mark.short
def test_killed_at_any_point_it_opens_as_before_or_as_after(study, write):
    wave = write("wave.csv", "id,text,area\n1,The rents are high,east\n")
    result = commands.python(Path(__file__).with_name("killed_recount.py"), study, wave)
    assert result.returncode == 0, result.stderr
    copies = sorted(study.parent.glob("[0-9]*"), key=lambda path: int(path.name))
    before, after = outputs(study), outputs(copies[-1])
    states = []
    for copy in copies:
        is_after = len(read_study(copy / "study.sqlite").survey.waves) == 2
        assert all(content in (before.get(n), after.get(n)) for n, content in outputs(copy).items())
        recount(copy)
        assert outputs(copy) == (after if is_after else before)
        states.append(is_after)
    assert states == sorted(states) and 5 < sum(states) < len(states) - 5
