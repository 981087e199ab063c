"""The package as users get it: in a new environment, with nothing of the checkout in reach."""

import json
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from kpa_ray.corpus.pairing import Group
from tests import commands
from tests.http import Client

pytestmark = [pytest.mark.installation, pytest.mark.timeout(1800)]

ROOT = Path(__file__).parents[1]
TABLES = "sample/arguments_test.csv", "sample/key_points_test.csv"


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository with the checkout's files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("source")
    git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
    run(*git, "init", cwd=folder)
    run(*git, "--git-dir", folder / ".git", "--work-tree", ROOT, "add", "--all", cwd=ROOT)
    run(*git, "commit", "--message", "All", cwd=folder)
    run(*git, "reset", "--hard", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", source, cwd=folder)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def home(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    run(sys.executable, "-m", "venv", "env", cwd=folder)
    constraints = "--constraint", ROOT / "constraints.txt"
    run("env/bin/pip", "install", *constraints, wheel, cwd=folder)
    run("env/bin/kpa-ray", "data", "sample", "sample", cwd=folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("PYTHONPATH", raising=False)
        patch.setattr(sys, "executable", str(folder / "env/bin/python"))
        yield folder
    shutil.rmtree(folder / "env")


@pytest.fixture
def offline(home, monkeypatch):
    """`kpa-ray` without the hub, once the base models are in the cache."""
    monkeypatch.setenv("HF_ENDPOINT", "http://127.0.0.1:9")
    return lambda *arguments: run("env/bin/kpa-ray", *arguments, cwd=home)


def test_the_wheel_has_every_file_of_the_package(source, wheel):
    tracked = set(run("git", "ls-files", "kpa_ray", cwd=source).splitlines())
    assert {n for n in zipfile.ZipFile(wheel).namelist() if n.startswith("kpa_ray/")} == tracked


@pytest.mark.parametrize("model", ["default", "fast"])
def test_match(home, model):
    run("env/bin/kpa-ray", "match", *TABLES, "--model", model, "--out", "pairs.xlsx", cwd=home)
    assert pd.read_excel("pairs.xlsx").query("match")["arg_id"].nunique() > 30


def test_summarize(offline):
    offline("summarize", TABLES[0], "--model", "fast", "--out", "summary")
    key_point = pd.read_csv("summary/key_points.csv")["key_point"][0]
    assert re.findall(r"\w+", key_point)[-1] in Path("summary/report.html").read_text("utf-8")


def test_serve(offline):
    with commands.running("serve", "--model", "fast", "--port", 0) as process:
        url = re.findall(r"http://127\.0\.0\.1:\d+", commands.read_until(process, "curl"))[-1]
        group = Group(["The roads are jammed"], ["Opera is dull", "Traffic is bad"], "")
        assert Client(url).match(group)["results"][0]["best"] == 1
        process.send_signal(signal.SIGTERM)
        assert process.wait(120) == 0


def test_batch(offline):
    offline("batch", *TABLES, "--model", "overlap", "--out", "scores")
    assert json.loads(Path("scores/_SUCCESS").read_text())["arguments_scored"] == 80


def test_tune(offline):
    offline("tune", "--config", "smoke", "--trials", 1)
    assert pd.read_csv("search/trials.csv")["state"].tolist() == ["finished"]


def test_git_installs_what_the_wheel_does(home, source):
    (package,) = home.glob("env/lib/*/site-packages/kpa_ray")

    def files():
        paths = (path for path in package.rglob("*") if path.is_file() and path.suffix != ".pyc")
        return {path: path.read_bytes() for path in paths}

    from_wheel = files()
    run("env/bin/pip", "uninstall", "--yes", "kpa-ray", cwd=home)
    assert not files()
    run("env/bin/pip", "install", f"git+{source.as_uri()}", cwd=home)
    assert files() == from_wheel
    assert "80 scored" in run("env/bin/kpa-ray", "match", *TABLES, "--model", "overlap", cwd=home)
