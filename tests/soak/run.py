"""Runs the reliability tests at length, several stages side by side, and prints their counts.

Each stage's output goes to build/soak/STAGE.log.
"""

import argparse
import collections
import json
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import mutants

ROOT = Path(__file__).resolve().parents[2]
REPORTS = ROOT / "build" / "soak"
SCHEDULES = 20_000
SECONDS_FOR_A_FUZZER = 600
CORES = len(os.sched_getaffinity(0))
# The fuzzers and the sanitizers share a build folder.
BUILDING = threading.Lock()


def call(log, *command, **settings):
    environment = os.environ | {"LANCE_ND_SOAK": "1"} | settings
    words = [str(word) for word in command]
    subprocess.run(words, env=environment, cwd=ROOT, check=True, stdout=log, stderr=log)


def build(log, preset, *targets):
    with BUILDING:
        call(log, "cmake", "--build", "--preset", preset, "--parallel", CORES, "--target", *targets)


def counts_in(report):
    counts = collections.Counter()
    for entry in ElementTree.parse(report).iter("property"):
        counts[entry.get("name")] += int(entry.get("value"))
    return counts


def simulate(log, tests, report, **settings):
    options = [f"--gtest_filter={tests}", "--gtest_brief=1", f"--gtest_output=xml:{report}"]
    call(log, ROOT / "build/release/bin/simulation_test", *options, **settings)
    return counts_in(report)


def pytest(log, name, folder="reliability"):
    report = REPORTS / f"{name}.xml"
    options = ["-q", f"--junitxml={report}", "-o", "junit_family=xunit1"]
    call(log, sys.executable, "-m", "pytest", *options, f"tests/python/{folder}/{name}.py")
    return counts_in(report)


def faults(log):
    store_faults = simulate(log, "*StoreFaults*", REPORTS / "store_faults.xml")
    return store_faults + pytest(log, "test_fault_sweep")


def schedules(log):
    report = REPORTS / "schedules.xml"
    return simulate(log, "Schedules.*", report, LANCE_ND_SCHEDULES=str(SCHEDULES))


def fuzzers(log):
    report = REPORTS / "fuzzers.json"
    build(log, "address", "fuzzers")
    options = ["--seconds", SECONDS_FOR_A_FUZZER, "--jobs", CORES, "--json", report]
    call(log, sys.executable, "tests/fuzz/run.py", *options)
    return {f"{one['name']}_inputs": one["executions"] for one in json.loads(report.read_text())}


def sanitizers(log):
    threaded = ["store", "read", "write", "maintenance"]
    suites = {
        "address": [*threaded, "file", "model", "sql", "task", "formats", "simulation"],
        "thread": [*threaded, "threads"],
    }
    for preset, names in suites.items():
        build(log, preset, *(f"{name}_test" for name in names))
        chosen = ["--preset", preset, "-R", f"^({'|'.join(names)})$", "--parallel", CORES]
        call(log, "ctest", *chosen, LANCE_ND_SOAK="0", LANCE_ND_SCHEDULES="200")
    return {f"suites_under_{preset}": len(names) for preset, names in suites.items()}


# The long ones start early, so that no core is idle at the end.
STAGES = {
    "fuzzers": fuzzers,
    "sanitizers": sanitizers,
    "mutants": lambda log: {"mutants_caught": mutants.run_all(log)},
    "kills": lambda log: pytest(log, "test_kills"),
    "faults": faults,
    "lowest": lambda log: pytest(log, "test_lowest_releases", "packaging"),
    "schedules": schedules,
    "power": lambda log: pytest(log, "test_power_loss"),
}


def passes(stage):
    start, log_path = time.monotonic(), REPORTS / f"{stage}.log"
    try:
        with log_path.open("w") as log:
            counts = STAGES[stage](log)
    except (subprocess.CalledProcessError, AssertionError) as error:
        print(f"{stage} FAILED: {error}; see {log_path.relative_to(ROOT)}", flush=True)
        return False
    outcome = ", ".join(f"{count:,} {name}" for name, count in counts.items())
    print(f"{stage} ({time.monotonic() - start:.0f} s): {outcome or 'passed'}", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"default: {' '.join(STAGES)}")
    chosen = parser.parse_args().stages or list(STAGES)
    if unknown := set(chosen) - set(STAGES):
        parser.error(f"there is no stage {unknown.pop()}, only {', '.join(STAGES)}")
    REPORTS.mkdir(exist_ok=True)
    # Most stages keep one core busy, and sometimes wait for the disk.
    with ThreadPoolExecutor(CORES + 2) as pool:
        return int(False in list(pool.map(passes, dict.fromkeys(chosen))))


if __name__ == "__main__":
    sys.exit(main())
