import pytest

from kpa_ray.errors import KpaError
from kpa_ray.io.files import check_output_file, new_file
from kpa_ray.io.folders import new_folder


def replace(path, overwrite=True, inputs=()):
    return new_folder(
        path, overwrite=overwrite, is_earlier_work=lambda p: (p / "mark").exists(), inputs=inputs
    )


@pytest.fixture
def earlier(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "mark").write_text("old")
    return tmp_path / "out"


def test_an_interrupted_file_leaves_the_earlier_one(write, tmp_path):
    path = write("out.csv", "old")
    with pytest.raises(KeyboardInterrupt), new_file(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_folder_leaves_the_earlier_one(earlier):
    with pytest.raises(KeyboardInterrupt), replace(earlier) as draft:
        (draft / "mark").write_text("half")
        raise KeyboardInterrupt
    assert (earlier / "mark").read_text() == "old"
    assert [path for path in earlier.parent.iterdir() if path.is_dir()] == [earlier]


def test_earlier_work_is_replaced_only_on_request(earlier):
    with pytest.raises(KpaError, match="--overwrite"), replace(earlier, overwrite=False):
        pass
    with replace(earlier) as draft:
        (draft / "new").touch()
    assert [path.name for path in earlier.iterdir()] == ["new"]


def test_other_folders_are_never_replaced(earlier):
    (earlier / "mark").rename(earlier / "thesis.txt")
    with pytest.raises(KpaError, match="did not write"), replace(earlier):
        pass


def test_a_folder_that_holds_an_input_is_never_replaced(earlier):
    with pytest.raises(KpaError, match="would delete"), replace(earlier, inputs=[earlier / "mark"]):
        pass


@pytest.mark.parametrize("overwrite", [False, True])
def test_files_that_appear_meanwhile_are_kept_and_so_is_the_new_work(tmp_path, overwrite):
    out = tmp_path / "out"
    with pytest.raises(KpaError, match="new work is in") as error, replace(out, overwrite) as draft:
        (draft / "mark").write_text("new")
        out.mkdir()
        (out / "notes.txt").write_text("mine")
    assert (out / "notes.txt").read_text() == "mine"
    (rescued,) = tmp_path.glob("out-*")
    assert (rescued / "mark").read_text() == "new"
    assert str(rescued) in str(error.value)


def test_a_second_run_is_locked_out(tmp_path):
    out = tmp_path / "out"
    with replace(out), pytest.raises(KpaError, match="Another run"), replace(out):
        pass


def test_bad_output_files_are_refused(write, tmp_path):
    table = write("in.csv", "text")
    with pytest.raises(KpaError, match="one of the inputs"):
        check_output_file(table, [table])
    with pytest.raises(KpaError, match="is a folder"):
        check_output_file(tmp_path)
    with pytest.raises(KpaError, match="is a file"):
        check_output_file(table / "out.csv")
