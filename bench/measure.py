"""Runs a job's contenders in turns, each run in a process of its own."""

import contextlib
import gc
import multiprocessing
import os
import resource
import signal
import statistics
import time
import warnings
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

import peers
from clock import Clock, WrongResultError
from jobs import OURS, Contender, Job, Metric
from workloads import bytes_in, files_in, remove

MEMORY_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

# Runs are forked from a process that has only imported these, which saves a second each.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["families", "measure", "pyarrow.dataset", "xarray"])


@dataclass(frozen=True)
class Limits:
    runs: int
    allowance_seconds: float  # Who decides no goal and has used this up gets no further run.
    cap_seconds: int  # A peer's run is ended after this long on the clock.


@dataclass
class Result:
    seconds: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    disk_bytes: int = 0
    is_capped: bool = False
    failure: str = ""
    figures: dict[str, float] = field(default_factory=dict)

    def value(self, metric: Metric) -> float:
        return statistics.median(self.seconds) if metric == "seconds" else getattr(self, metric)


def _child(
    parent: Connection, python: Path | None, cap_seconds: int, call: tuple[object, ...]
) -> None:
    os.setpgid(0, 0)
    # A peer that runs away fails alone, without taking the machine with it.
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES * 2 // 3,) * 2)
    descriptor = os.dup(parent.fileno())
    if python:
        os.set_inheritable(descriptor, True)
        os.execv(python, peers.command(python, _call_and_reply, descriptor, cap_seconds, call))
    _call_and_reply(descriptor, cap_seconds, call)


def _call_and_reply(descriptor: int, cap_seconds: int, call: tuple[object, ...]) -> None:
    parent = Connection(descriptor)
    gc.freeze()
    warnings.simplefilter("ignore")
    function, *arguments = call
    assert callable(function)
    clock = Clock(cap_seconds)
    try:
        disk_bytes = function(clock, *arguments)
        parent.send((clock.seconds, clock.peak_bytes, disk_bytes, clock.figures))
    except WrongResultError as error:
        parent.send(f"wrong result, {error}")
    except BaseException as error:  # Rust's panics are no Exception.
        parent.send(" ".join(f"{type(error).__name__}: {error}".split())[:200])


def _run(
    contender: Contender,
    source: Path,
    out: Path,
    peer_cap_seconds: int,
    environment: peers.PeerEnvironment,
    result: Result,
) -> None:
    cap_seconds = 0 if contender.engine == OURS else peer_cap_seconds
    python = environment.python() if contender.engine in peers.ENGINES else None
    os.sync()  # Nobody pays for what was left unwritten before.
    receiver, sender = _PROCESSES.Pipe(duplex=False)
    call = (contender.function, source, out, *contender.arguments)
    process = _PROCESSES.Process(target=_child, args=(sender, python, cap_seconds, call))
    process.start()
    sender.close()
    try:
        while not receiver.poll(0.5) and process.is_alive():
            pass
        reply = receiver.recv() if receiver.poll() else None
        process.join(timeout=2)
    except EOFError:
        reply = None
        process.join()
    finally:
        assert process.pid is not None
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # With whatever it started.
        process.join()
    if reply is None and process.exitcode == -signal.SIGALRM:
        result.seconds, result.is_capped = [cap_seconds], True
    elif not isinstance(reply, tuple):
        result.failure = reply or f"crashed with status {process.exitcode}"
    else:
        seconds, peak_bytes, disk_bytes, result.figures = reply
        result.seconds.append(seconds)
        result.peak_bytes = max(result.peak_bytes, peak_bytes)
        if len(result.seconds) == 1:
            result.disk_bytes = disk_bytes or bytes_in(out if out.exists() else source)
        if contender.keep_at and not contender.keep_at.exists():
            out.rename(contender.keep_at)
    remove(out)


def _load_into_page_cache(path: Path) -> None:
    buffer = bytearray(2**20)
    for name in files_in(path):
        with open(name, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _decides_a_goal(job: Job, name: str, results: dict[str, Result]) -> bool:
    """A rival does unless it has proved much slower than another."""
    own_bytes, runs = results[OURS].disk_bytes, len(results[name].seconds)
    for goal in job.goals:
        rivals = {one: results[one] for one in goal.rivals if one in results}
        times = {one: min(result.seconds) for one, result in rivals.items() if result.seconds}
        if not goal.bound or goal.metric != "seconds" or not times:
            continue
        times = {one: times[one] for one in times if goal.admits(rivals[one].disk_bytes, own_bytes)}
        # One slow run is no proof, since it may have been disturbed.
        if name == OURS or (
            name in times and (runs < 2 or times[name] <= 1.5 * min(times.values()))
        ):
            return True
    return False


def measure(
    job: Job,
    sources: dict[str, Path],
    scratch: Path,
    limits: Limits,
    environment: peers.PeerEnvironment,
) -> dict[str, Result]:
    for source in set(sources.values()):
        _load_into_page_cache(source)
    results = {contender.name: Result() for contender in job.contenders}
    spent = dict.fromkeys(results, 0.0)
    for _ in range(limits.runs * job.repeats):
        for contender in job.contenders:
            name, result = contender.name, results[contender.name]
            has_time = spent[name] <= limits.allowance_seconds
            if result.failure or result.is_capped:
                continue
            if has_time or _decides_a_goal(job, name, results):
                start = time.monotonic()
                source = sources.get(name, scratch)
                _run(contender, source, scratch / "out", limits.cap_seconds, environment, result)
                spent[name] += time.monotonic() - start
    return results
