"""Every example in the README and the manual runs, and prints what the page shows."""

import doctest
import re
import runpy
import shlex
import shutil
from pathlib import Path

import nbclient
import nbformat
import pytest
from typer.main import get_command

from driftlab.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, cli, capsys, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for kind, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        elif kind == "pycon":
            examples = doctest.DocTestParser().get_doctest(code, names, page.name, page.name, 0)
            report = []
            doctest.DocTestRunner(optionflags=FLAGS).run(
                examples, out=report.append, clear_globs=False
            )
            assert not report, "".join(report)
            names = examples.globs
        elif kind == "console":
            for example in re.split(r"^\$ ", code.replace("\\\n", ""), flags=re.M)[1:]:
                command, _, shown = example.partition("\n")
                program, *arguments = shlex.split(command, comments=True)
                assert program == "driftlab"
                capsys.readouterr()
                outcome = cli(*arguments)
                printed = outcome.out + outcome.err
                if shown.strip():
                    assert doctest.OutputChecker().check_output(shown, printed, FLAGS), printed
                else:
                    assert outcome.status != 2, printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+)[)#]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_fresh():
    script = runpy.run_path(ROOT / "docs" / "make_reference.py")
    assert script["PAGE"].read_text() == script["reference"](), "run docs/make_reference.py"


def test_every_help_ends_with_an_example(cli):
    script = runpy.run_path(ROOT / "docs" / "make_reference.py")
    names = [name for name, _ in script["commands"](get_command(app), "")]
    for name in ["", "mmo", *names]:
        assert "Example: driftlab " in cli(*name.split(), "--help").out, name


def test_the_notebook_runs():
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    nbclient.execute(notebook)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert any("4660.225832" in data.get("text/plain", "") for data in shown)
    assert sum("image/png" in data for data in shown) == 2
