"""Runs the reliability tests at length, and prints their counts."""

import argparse
import collections
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import mutants

ROOT = Path(__file__).resolve().parents[2]
REPORTS = ROOT / "build" / "soak"
SCHEDULES = 20_000
SECONDS_FOR_A_FUZZER = 600
CORES = len(os.sched_getaffinity(0))


def call(*command, **settings):
    environment = os.environ | {"LANCE_ND_SOAK": "1"} | settings
    subprocess.run([str(word) for word in command], env=environment, cwd=ROOT, check=True)


def counts_in(report):
    counts = collections.Counter()
    for entry in ElementTree.parse(report).iter("property"):
        counts[entry.get("name")] += int(entry.get("value"))
    return counts


def gtest(program, tests, report, **settings):
    options = [f"--gtest_filter={tests}", "--gtest_brief=1", f"--gtest_output=xml:{report}"]
    call(ROOT / "build/release/bin" / program, *options, **settings)
    return counts_in(report)


def pytest(name, folder="reliability"):
    report = REPORTS / f"{name}.xml"
    options = ["-q", f"--junitxml={report}", "-o", "junit_family=xunit1"]
    call(sys.executable, "-m", "pytest", *options, f"tests/python/{folder}/{name}.py")
    return counts_in(report)


def faults():
    store_faults = gtest("simulation_test", "*StoreFaults*", REPORTS / "store_faults.xml")
    return store_faults + pytest("test_fault_sweep")


def schedules():
    report = REPORTS / "schedules.xml"
    return gtest("simulation_test", "Schedules.*", report, LANCE_ND_SCHEDULES=str(SCHEDULES))


def fuzzers():
    report = REPORTS / "fuzzers.json"
    call("cmake", "--build", "--preset", "address", "--target", "fuzzers")
    options = ["--seconds", SECONDS_FOR_A_FUZZER, "--jobs", CORES, "--json", report]
    call(sys.executable, "tests/fuzz/run.py", *options)
    return {f"{one['name']}_inputs": one["executions"] for one in json.loads(report.read_text())}


def sanitizers():
    threaded = ["store", "read", "write", "maintenance"]
    suites = {
        "address": [*threaded, "file", "model", "sql", "task", "formats", "simulation"],
        "thread": [*threaded, "threads"],
    }
    for preset, names in suites.items():
        call("cmake", "--build", "--preset", preset, "--target", *(f"{n}_test" for n in names))
        chosen = ["-R", f"^({'|'.join(names)})$", "--parallel", CORES]
        call("ctest", "--preset", preset, *chosen, LANCE_ND_SOAK="0", LANCE_ND_SCHEDULES="200")
    return {f"suites_under_{preset}": len(names) for preset, names in suites.items()}


STAGES = {
    "faults": faults,
    "power": lambda: pytest("test_power_loss"),
    "kills": lambda: pytest("test_kills"),
    "schedules": schedules,
    "fuzzers": fuzzers,
    "sanitizers": sanitizers,
    "mutants": lambda: {"mutants_caught": mutants.run_all()},
    "lowest": lambda: pytest("test_lowest_releases", "packaging"),
}


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"default: {' '.join(STAGES)}")
    chosen = parser.parse_args().stages or list(STAGES)
    if unknown := set(chosen) - set(STAGES):
        parser.error(f"there is no stage {unknown.pop()}, only {', '.join(STAGES)}")
    REPORTS.mkdir(exist_ok=True)
    lines, has_failed = [], False
    for stage in chosen:
        start = time.monotonic()
        try:
            outcome = ", ".join(f"{count:,} {name}" for name, count in STAGES[stage]().items())
        except (subprocess.CalledProcessError, AssertionError) as error:
            outcome, has_failed = f"FAILED: {error}", True
        lines.append(f"{stage} ({time.monotonic() - start:.0f} s): {outcome or 'passed'}")
    print(*lines, sep="\n")
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
