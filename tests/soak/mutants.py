"""Takes one safeguard at a time out of a copy of the source, and expects the tests to notice."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build" / "mutant"
BUILD = COPY / "build" / "release"


@dataclass(frozen=True)
class Check:
    target: str
    command: list
    # What it prints when it finds a fault, as opposed to being unable to run.
    finding: str


def pytest_check(name):
    test = ROOT / "tests" / "python" / "reliability" / name
    return Check("lance-nd", [sys.executable, "-m", "pytest", "-xq", test], "1 failed")


POWER_LOSS = pytest_check("test_power_loss.py")
FAULT_SWEEP = pytest_check("test_fault_sweep.py")
SCHEDULES = Check(
    "simulation_test", [BUILD / "bin/simulation_test", "--gtest_filter=Schedules.Keep*"], "BROKEN"
)


@dataclass(frozen=True)
class Mutant:
    lacks: str
    check: Check
    file: str
    text: str
    replacement: str = ""


LOCAL_STORE = "src/store/local_store.cc"
MUTANTS = [
    Mutant("the flush of a file", POWER_LOSS, LOCAL_STORE, "ARROW_RETURN_NOT_OK(SyncContent());"),
    Mutant(
        "the flush of a manifest's name",
        POWER_LOSS,
        LOCAL_STORE,
        "ARROW_RETURN_NOT_OK(SyncFolder(ParentOf(path)));",
    ),
    Mutant(
        "the flush of a removal",
        POWER_LOSS,
        LOCAL_STORE,
        "std::ranges::all_of(names, Expires)",
        "true",
    ),
    Mutant("the check for our own put", FAULT_SWEEP, LOCAL_STORE, "if (!is_ours) return", "return"),
    Mutant(
        "the conflict check of a put",
        SCHEDULES,
        "src/table/commit/commit.cc",
        "if (created.ok() && !*created) return false;",
    ),
    Mutant(
        "the conflict check for a restore",
        SCHEDULES,
        "src/table/commit/commit.cc",
        "ARROW_RETURN_NOT_OK(CheckLineage(history));",
        "{}",
    ),
    Mutant(
        "the check for a reused version number",
        SCHEDULES,
        "src/table/commit/commit.cc",
        "descent == Descent::kDescends",
        "true",
    ),
    Mutant(
        "a cleanup's pin check",
        SCHEDULES,
        "src/maintenance/cleanup/cleanup_plan.cc",
        'holds[lease.version] = "a pin";',
        "{}",
    ),
    Mutant(
        "a pin's wait for a cleanup",
        SCHEDULES,
        "src/table/commit/lease.cc",
        "if (running.empty()) return",
        "return",
    ),
    Mutant(
        "the protection of a frozen writer",
        SCHEDULES,
        "src/table/commit/lease.cc",
        "*last_commit - lease.renewed >= lease.lifetime",
        "true",
    ),
]


def copy_source():
    """Files keep their times, so that a second run builds only what has changed."""
    for name in ("cmake", "include", "python", "src", "tests"):
        shutil.rmtree(COPY / name, ignore_errors=True)
        shutil.copytree(ROOT / name, COPY / name)
    # The build may still hold the last run's mutant.
    for mutant in MUTANTS:
        (COPY / mutant.file).touch()
    for name in ("CMakeLists.txt", "CMakePresets.json", "pyproject.toml"):
        shutil.copy2(ROOT / name, COPY / name)
    configure = ["cmake", "-S", COPY, "--preset=release", f"-DPython_EXECUTABLE={sys.executable}"]
    subprocess.run(configure, check=True, stdout=subprocess.DEVNULL)


def is_caught(mutant):
    original = (ROOT / mutant.file).read_text()
    assert original.count(mutant.text) == 1, f"{mutant.file} must have '{mutant.text}' once"
    (COPY / mutant.file).write_text(original.replace(mutant.text, mutant.replacement))
    try:
        targets = ["--target", mutant.check.target, "lance-nd-worker", "disk_shim"]
        subprocess.run(["cmake", "--build", BUILD, *targets], check=True, stdout=subprocess.DEVNULL)
    finally:
        (COPY / mutant.file).write_text(original)
    settings = {"LANCE_ND_BUILD": str(BUILD), "LANCE_ND_SOAK": "1", "LANCE_ND_SCHEDULES": "20000"}
    result = subprocess.run(
        mutant.check.command, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    return result.returncode != 0 and mutant.check.finding in result.stdout


def run_all(log):
    """Returns how many were caught, and fails unless that is all."""
    copy_source()
    missed = []
    for mutant in MUTANTS:
        caught = is_caught(mutant)
        print(f"Without {mutant.lacks}: {'caught' if caught else 'MISSED'}", file=log, flush=True)
        missed += [] if caught else [mutant.lacks]
    assert not missed, f"the tests pass without {', '.join(missed)}"
    return len(MUTANTS)
