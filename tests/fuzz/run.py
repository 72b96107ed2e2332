"""Runs the fuzzers of the `address` build on seeds that it generates, and fails on any finding.

A fuzzer NAME is NAME_fuzzer.cc, `write(folder)` in seeds/NAME.py, and perhaps NAME.dict. Its seeds,
corpus, findings and log lie in build/fuzz/NAME. To replay a finding:

    ARROW_DEFAULT_MEMORY_POOL=system build/address/bin/NAME_fuzzer FILE
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROGRAMS = ROOT / "build" / "address" / "bin"
WORK = ROOT / "build" / "fuzz"

# Generous, since a busy machine must not look like a hang.
SECONDS_FOR_ONE_INPUT = 30
RESIDENT_MB = 3072
ALLOCATION_MB = 1024
LOG_LINES_SHOWN = 60


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float
    executions: int
    edges: int
    features: int
    seeds: int
    ok: bool
    findings: list[str]


def fuzzer_names() -> list[str]:
    return sorted(path.name.removesuffix("_fuzzer.cc") for path in HERE.glob("*_fuzzer.cc"))


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def write_seeds(name: str) -> None:
    spec = importlib.util.spec_from_file_location(f"{name}_seeds", HERE / "seeds" / f"{name}.py")
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    folder = emptied(WORK / name / "seeds")
    module.write(folder)
    if not any(folder.iterdir()):
        sys.exit(f"seeds/{name}.py wrote no seed")


def command_for(name: str, arguments: argparse.Namespace) -> list[str]:
    work = WORK / name
    if arguments.runs is None:
        effort, corpus = f"-max_total_time={arguments.seconds}", work / "corpus"
        corpus.mkdir(exist_ok=True)
    else:
        # A counted run starts from the seeds alone, so that earlier runs do not change it.
        effort, corpus = f"-runs={arguments.runs}", emptied(work / "counted")
    (work / "findings").mkdir(exist_ok=True)
    words = HERE / f"{name}.dict"
    return [
        str(PROGRAMS / f"{name}_fuzzer"),
        effort,
        f"-seed={arguments.seed}",
        f"-timeout={SECONDS_FOR_ONE_INPUT}",
        f"-rss_limit_mb={RESIDENT_MB}",
        f"-malloc_limit_mb={ALLOCATION_MB}",
        f"-artifact_prefix={work / 'findings'}/",
        "-print_final_stats=1",
        "-print_funcs=0",
        *([f"-dict={words}"] if words.exists() else []),
        str(corpus),
        str(work / "seeds"),
    ]


def last_number(pattern: str, log: str) -> int:
    found = re.findall(pattern, log)
    return int(found[-1]) if found else 0


def fuzz(name: str, arguments: argparse.Namespace) -> Outcome:
    environment = {
        "UBSAN_OPTIONS": "print_stacktrace=1",
        **os.environ,
        # ASan cannot see into Arrow's own allocator.
        "ARROW_DEFAULT_MEMORY_POOL": "system",
    }
    log_path = WORK / name / "log.txt"
    start = time.monotonic()
    with log_path.open("wb") as output:
        process = subprocess.run(
            command_for(name, arguments), env=environment, stdout=output, stderr=output, check=False
        )
    log = log_path.read_text(errors="replace")
    executions = last_number(r"stat::number_of_executed_units: *(\d+)", log)
    outcome = Outcome(
        name=name,
        seconds=round(time.monotonic() - start, 1),
        executions=executions,
        edges=last_number(r" cov: (\d+)", log),
        features=last_number(r" ft: (\d+)", log),
        seeds=len(list((WORK / name / "seeds").iterdir())),
        ok=process.returncode == 0 and executions > 0,
        findings=re.findall(r"Test unit written to (\S+)", log),
    )
    if not outcome.ok:
        lines = [line[:240] for line in log.splitlines() if not re.match(r"#\d+\t", line)]
        print(*lines[-LOG_LINES_SHOWN:], f"The whole log: {log_path}", sep="\n", file=sys.stderr)
    print(
        f"{name}: {'ok' if outcome.ok else 'FAILED'}, {outcome.seconds} s, "
        f"{outcome.executions} executions, {outcome.edges} edges, {outcome.features} features",
        *outcome.findings,
        flush=True,
    )
    return outcome


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    known = fuzzer_names()
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(known)}")
    effort = parser.add_mutually_exclusive_group(required=True)
    effort.add_argument("--seconds", type=int, help="for each fuzzer; its corpus is kept")
    effort.add_argument("--runs", type=int, help="inputs for each fuzzer, from the seeds alone")
    parser.add_argument("--seed", type=int, default=0, help="of the mutations; 0 picks one")
    parser.add_argument("--jobs", type=int, default=1, help="fuzzers that run at once")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures there")
    arguments = parser.parse_args()
    arguments.names = arguments.names or known
    if min(arguments.jobs, arguments.seconds or arguments.runs or 0) < 1:
        parser.error("--seconds, --runs and --jobs must be positive")
    for name in arguments.names:
        if name not in known:
            parser.error(f"there is no fuzzer '{name}', only {', '.join(known)}")
        if not (PROGRAMS / f"{name}_fuzzer").exists():
            parser.error("first run: cmake --build --preset address --target fuzzers")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    # Seeds are made with the generators of the Python tests.
    sys.path += [str(ROOT / "tests" / "python" / "support"), str(HERE / "seeds")]
    with ThreadPoolExecutor(arguments.jobs) as pool:
        running = []
        for name in arguments.names:
            write_seeds(name)  # On this thread only, since libnetcdf is not thread-safe.
            running.append(pool.submit(fuzz, name, arguments))
        outcomes = [future.result() for future in running]
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(one) for one in outcomes], indent=2) + "\n")
    return 0 if all(outcome.ok for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
