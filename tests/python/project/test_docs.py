"""The manual's links lead somewhere, its examples run, and its references are complete."""

import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lance_nd
from programs import BIN, ROOT, succeed

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, language):
    return [code for kind, code in BLOCK.findall(page.read_text()) if kind == language]


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^):\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def execute(folder, *command):
    environment = os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}", "MPLBACKEND": "agg"}
    subprocess.run(command, cwd=folder, env=environment, check=True)


@pytest.fixture(scope="module")
def helps():
    commands = re.findall(
        r"^  ([a-z-]+) ", succeed("--help").partition("Subcommands:")[2], re.MULTILINE
    )
    assert "sync" in commands
    return {command: succeed(command, "--help") for command in commands}


@pytest.fixture
def folder(shared_data, tmp_path):
    """The examples' `argo/`, with the files of one float."""
    (tmp_path / "argo").mkdir()
    for path in (shared_data / "argo").rglob("*13857_00*.nc"):
        (tmp_path / "argo" / path.name).symlink_to(path)
    return tmp_path


def test_links_lead_somewhere():
    assert not [
        (page.name, str(target), anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_readme_and_the_query_example_run(folder):
    _, shell = blocks(PAGES[0], "sh")
    execute(folder, "bash", "-ec", shell.replace("source .venv/bin/activate", ""))
    assert len(list((folder / "files").iterdir())) == len(list((folder / "argo").iterdir()))
    (code,) = blocks(PAGES[0], "python")
    execute(folder, sys.executable, "-c", code + "assert profile['CYCLE_NUMBER'] == 4")
    execute(folder, "bash", "-ec", "".join(blocks(DOCS / "cli.md", "sh")))
    execute(folder, "bash", "-ec", "".join(blocks(DOCS / "sql.md", "sh")))
    assert (folder / "warm.parquet").exists()


def test_the_examples_of_describe_run(folder):
    page = DOCS / "describe.md"
    execute(folder, "lance-nd", "create", "argo", "argo.lance")
    execute(folder, "bash", "-ec", *blocks(page, "sh"))
    execute(folder, sys.executable, "-c", *blocks(page, "python"))
    assert (folder / "argo.html").exists()


def test_the_examples_of_corrections_run(folder):
    page = DOCS / "corrections.md"
    execute(folder, "lance-nd", "create", "argo", "argo.lance")
    execute(folder, "bash", "-ec", "".join(blocks(page, "sh")))
    execute(folder, sys.executable, "-c", *blocks(page, "python"))
    assert lance_nd.open(folder / "argo.lance").history()[-1]["operation"] == "replace"


def test_the_python_example_runs(folder, monkeypatch):
    monkeypatch.chdir(folder)
    names = {}
    exec(*blocks(DOCS / "python.md", "python"), names)
    assert names["surface"][0] == names["first"]["TEMP"][0, 0]


def test_the_examples_of_subsets_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANCE_ND_PYTHON", sys.executable)
    exec("\n".join(blocks(DOCS / "subsets.md", "python")), {})
    execute(tmp_path, "bash", "-ec", "\n".join(blocks(DOCS / "subsets.md", "sh")))
    assert (tmp_path / "atlantic.nc").exists() and (tmp_path / "warm.nc").exists()


@pytest.mark.parametrize("subject", ["profiles", "grids"])
def test_a_tutorial_runs_and_draws_its_plot(tmp_path, subject):
    page = DOCS / f"tutorial-{subject}.md"
    steps = [
        code
        if kind == "python"
        else f"import subprocess; subprocess.check_call({['bash', '-ec', code]})"
        for kind, code in BLOCK.findall(page.read_text())
        if kind in ("python", "sh")
    ]
    execute(tmp_path, sys.executable, "-c", "\n".join(steps))
    (image,) = re.findall(r"!\[.*\]\((.*)\)", page.read_text())
    for plot in (DOCS / image, tmp_path / Path(image).name):
        assert plot.read_bytes().startswith(b"\x89PNG")


def test_the_reference_has_the_commands_and_flags_of_the_help(helps):
    page = (DOCS / "cli.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+) \[?(?:FILES|TABLE|COMMAND|SHELL)", page, re.MULTILINE)
    assert set(rows) == set(helps)
    flag = re.compile(r"--[a-z][a-z-]+")
    assert set(flag.findall(page)) == set(flag.findall("".join(helps.values())))


def test_the_reference_has_the_members_of_a_table_with_their_arguments():
    page = (DOCS / "python.md").read_text()
    members = {name: member for name, member in vars(lance_nd.Table).items() if name[0] != "_"}
    for name, member in members.items():
        if inspect.isfunction(member):
            signature = inspect.signature(member)
            bare = [
                p.replace(annotation=p.empty, default=p.empty)
                for p in signature.parameters.values()
            ]
            name += str(inspect.Signature(bare[1:]))
        assert f"`{name}`" in page or f"`{name}(" in page
