"""The manual's examples and links. A block of code is run if its fence says `quick`."""

import re
import shlex
from pathlib import Path

import pytest
import typer

from kpa_ray import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)( quick)?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks_of(page):
    return BLOCK.findall(page.read_text("utf-8"))


def commands_in(code):
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        words = shlex.split(words[-1]) if words[:2] == ["ray", "exec"] else words
        if words[:1] == ["kpa-ray"]:
            yield words[1:]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@each_page([page for page in PAGES if any(quick for _, quick, _ in blocks_of(page))])
def test_the_quick_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for language, _, code in (block for block in blocks_of(page) if block[1]):
        if language == "python":
            exec(code, {})
        else:
            for arguments in commands_in(code):
                with pytest.raises(SystemExit) as ended:
                    cli.main(arguments)
                assert ended.value.code == 0, arguments
        assert capsys.readouterr().out


def test_every_example_is_a_valid_command_line():
    codes = [code for page in PAGES for language, _, code in blocks_of(page) if language == "sh"]
    lines = [arguments for code in codes for arguments in commands_in(code)]
    assert len(lines) > 20
    for arguments in lines:
        command = typer.main.get_command(cli.app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        command.make_context(command.name, arguments)


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
