"""Help, usage errors and completion."""

import os
import re
import subprocess

import pytest

from programs import BIN, fail, succeed

COMMANDS = """create append sync info describe count scan query extract export verify delete purge
    update rename drop rules compact add-stats cleanup versions restore tag diff copy completion
    help"""


def offered(*words):
    return succeed("__complete", *words).split()


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_has_an_example_and_the_options_that_are_completed(command):
    text = succeed("help", command)
    assert text == succeed(command, "--help")
    assert f"Example:\n  lance-nd {command} " in text
    options = re.findall(r"^  (?:-\w,)?(--[a-z-]+)", text, re.MULTILINE)
    assert sorted(offered(command, "-")) == sorted(options)


def test_all_commands_are_listed_and_completed():
    assert succeed("help") == succeed("--help")
    assert offered("") == offered("help", "") == COMMANDS.split()


@pytest.mark.parametrize(
    "line",
    [
        "",
        "frobnicate",
        "-- delete t x --dryrun",
        "create only-one",
        "compact t --target-size big",
        "cleanup t --older-than 7",
        "cleanup t --older-than 6M",
        "cleanup t --keep 0",
        "scan t --limit -1",
        "create a t --casting maybe",
        "sync a t --interval 0",
        "sync a t --min-age -1",
        "completion",
        "completion csh",
    ],
)
def test_usage_errors_exit_with_2(line):
    assert "--help" in fail(*line.split(), code=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("synk in/ t", "no command 'synk'"),
        ("count t --where x", "no option '--where'"),
        ("delete t id = 4", "'=' is one argument too many"),
        ("cleanup t --keep 0", "from 1 upwards"),
    ],
)
def test_a_usage_error_names_the_first_wrong_word(line, message):
    assert message in fail(*line.split(), code=2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("synk in/ t", "no command 'synk'; did you mean 'sync'?"),
        ("help addstats", "no command 'addstats'; did you mean 'add-stats'?"),
        ("frobnicate", "no command 'frobnicate'"),
        ("--verison", "no option '--verison' here; did you mean '--version'?"),
        ("count t --fliter x", "no option '--fliter' here; did you mean '--filter'?"),
        ("delete t x -dry", "no option '-dry' here; did you mean '--dry-run'?"),
        ("query t --selct a", "no option '--selct' here; did you mean '--select'?"),
        ("create --overwite t", "no option '--overwite' here; did you mean '--overwrite'?"),
        ("append a t --overwrite", "no option '--overwrite' here"),
        ("info t --storage=token=secret", "'--storage' here; did you mean '--storage-option'?"),
        ("count t --\x1b[2J", "no option '--\\x1b[2J' here"),
    ],
)
def test_a_mistyped_word_gets_the_nearest_one(line, message):
    assert fail(*line.split(), code=2).splitlines()[0].endswith(message)


def test_a_table_may_be_named_like_a_command(tmp_path):
    assert "no table at" in fail("info", "help", cwd=tmp_path)


@pytest.mark.parametrize("option", ["--casting", "--compression"])
def test_the_values_that_are_completed_are_taken(tmp_path, option):
    values = offered("create", option, "")
    assert "auto" in values
    for value in values:
        assert "missing.nc" in fail("create", "missing.nc", "t", option, value, cwd=tmp_path)


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("sy\t", ["sync"]),
        ("help add\t", ["help", "add-stats"]),
        ("completion z\t", ["completion", "zsh"]),
        ("count my\t --fi\t", ["count", "my table.lance/", "--filter"]),
        ("count --lim\t", ["count", "--lim"]),
        ("count -- --fi\t", ["count", "--", "--fi"]),
        ("count --filter --pi\t", ["count", "--filter", "--pi"]),
        ("sync --raw --casting pro\t", ["sync", "--raw", "--casting", "promote"]),
        ("sync --compression=z\t", ["sync", "--compression=zstd"]),
        ("info --log-file my\t", ["info", "--log-file", "my table.lance/"]),
        ("nonsense --j\t", ["nonsense", "--j"]),
        ("delete t '$(touch ran) *' --dr\t", ["delete", "t", "$(touch ran) *", "--dry-run"]),
        ("'`touch ran`\t'", ["`touch ran`"]),
    ],
)
def test_tab_completes_in_bash(tmp_path, typed, words):
    (tmp_path / "my table.lance").mkdir()
    # Ctrl+A goes back to the start of the line, so that the line is printed instead of run.
    keys = f"""eval "$(lance-nd completion bash)"\nlance-nd {typed}\x01printf '%s\\n' \n"""
    shell = subprocess.run(
        ["bash", "--norc", "-i"],
        input=keys,
        cwd=tmp_path,
        env={"PATH": f"{BIN}:{os.environ['PATH']}", "HISTFILE": "", "INPUTRC": os.devnull},
        capture_output=True,
        text=True,
        check=True,
        start_new_session=True,
    )
    assert shell.stdout.splitlines() == ["lance-nd", *words]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("age", ["0", "1.5h", "2 hours", "1h 30m", "500ms"])
def test_ages_that_are_taken(tmp_path, age):
    assert "no table at" in fail("cleanup", tmp_path, "--older-than", age)


@pytest.mark.parametrize("age", ["", "d", "1h 30", "1 000d", "1,5d", "1h-5m", "infd", "1y"])
def test_ages_that_are_refused(tmp_path, age):
    assert "no age" in fail("cleanup", tmp_path, "--older-than", age, code=2)
