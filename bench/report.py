"""Judges results against their goals, and writes them as JSON, as Markdown and as a chart."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from jobs import OURS, Goal, Metric
from measure import Result

CHART = "images/performance.svg"


@dataclass(frozen=True)
class Record:
    """A job as it was measured."""

    title: str
    is_scaling: bool
    setting: str  # The machine and the versions.
    goals: list[Goal]
    results: dict[str, Result]

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Record":
        goals = [Goal(**goal) for goal in data["goals"]]
        results = {name: Result(**result) for name, result in data["results"].items()}
        return Record(data["title"], data["is_scaling"], data["setting"], goals, results)


@dataclass(frozen=True)
class Verdict:
    ours: str
    rival: str = ""
    ratio: float | None = None
    ratio_text: str = ""
    outcome: str = ""


def _figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def _amount(result: Result, metric: Metric) -> str:
    if result.failure:
        return "fails"
    value = result.value(metric)
    if result.is_capped:
        return f"over {value:g} s" if metric == "seconds" else "unfinished"
    if metric == "seconds":
        return f"{_figure(value)} s" if value >= 1 else f"{_figure(value * 1000)} ms"
    if metric == "peak_bytes":
        return f"{value / 2**20:,.0f} MiB"
    return f"{_figure(value / 1e6)} MB"


def judge(goal: Goal, results: dict[str, Result]) -> Verdict:
    own, metric = results[OURS], goal.metric
    ours = _amount(own, metric)
    if own.failure:
        return Verdict(ours, outcome="**failed**")
    if not goal.rivals:
        assert goal.bound is not None
        if goal.figure:
            count = own.figures[goal.figure]
            return Verdict(f"{count:.3g}", outcome="met" if count <= goal.bound else "**short**")
        return Verdict(ours, outcome="met" if own.value(metric) < goal.bound else "**short**")
    ran = {name: results[name] for name in goal.rivals if name in results}
    if not ran:
        return Verdict(ours, outcome="peer not run")
    finished = {
        name: result
        for name, result in ran.items()
        if not result.failure and (metric == "seconds" or not result.is_capped)
    }
    if not finished:
        return Verdict(ours, f"{', '.join(ran)}: fails", outcome="peer fails")
    finished = {
        name: one for name, one in finished.items() if goal.admits(one.disk_bytes, own.disk_bytes)
    }
    if not finished:
        return Verdict(ours, "all are larger", outcome="met")
    name, best = min(finished.items(), key=lambda entry: entry[1].value(metric))
    # Memory below a MiB is noise.
    floor = 2**20 if metric == "peak_bytes" else 0
    ratio = max(best.value(metric), floor) / max(own.value(metric), floor)
    ratio = ratio if goal.kind == "better" else 1 / ratio
    outcome = ""
    if goal.bound is not None:
        is_met = ratio >= goal.bound if goal.kind == "better" else ratio <= goal.bound
        outcome = "met" if is_met else "unknown" if best.is_capped else "**short**"
    rival = _amount(best, metric) if name.startswith(OURS) else f"{name}: {_amount(best, metric)}"
    text = f"{'over ' if best.is_capped else ''}{_figure(ratio)} ×"
    return Verdict(ours, rival, ratio, text, outcome)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def goals_table(records: Iterable[Record], is_scaling: bool) -> str:
    rows = []
    for record in records:
        for place, goal in enumerate(record.goals if record.is_scaling == is_scaling else []):
            verdict = judge(goal, record.results)
            sides = [verdict.rival, verdict.ours] if is_scaling else [verdict.ours, verdict.rival]
            title = "" if place else record.title
            rows.append([title, goal.text, *sides, verdict.ratio_text, verdict.outcome])
    sides = ["Before", "After"] if is_scaling else [OURS, "Best peer"]
    return _table(["Job", "Goal", *sides, "Ratio", "Result"], rows)


def _details(result: Result) -> list[str]:
    if result.failure:
        # A peer's message is text, whatever it holds.
        return [f"fails: `{re.sub(r'[`|]', ' ', result.failure)}`", "", "", "", ""]
    if result.is_capped:
        return [_amount(result, "seconds"), "", "1", "", ""]
    unit = 1 if result.value("seconds") >= 1 else 1000
    spread = f"{_figure(min(result.seconds) * unit)} to {_figure(max(result.seconds) * unit)}"
    return [
        _amount(result, "seconds"),
        spread if len(result.seconds) > 1 else "",
        str(len(result.seconds)),
        _amount(result, "peak_bytes"),
        _amount(result, "disk_bytes"),
    ]


def details_table(records: Iterable[Record]) -> str:
    rows = (
        ["" if place else record.title, name, *_details(result)]
        for record in records
        for place, (name, result) in enumerate(record.results.items())
    )
    return _table(["Job", "Engine", "Median", "Range", "Runs", "Memory", "On disk"], rows)


def _draw(records: Iterable[Record], path: Path) -> None:
    import matplotlib as mpl
    from matplotlib.figure import Figure

    bars = []
    for record in records:
        for goal in record.goals:
            ratio = judge(goal, record.results).ratio
            if ratio and goal.bound and goal.metric == "seconds" and not record.is_scaling:
                power = 1 if goal.kind == "better" else -1
                bars.append((f"{record.title}: {goal.text}", ratio**power, goal.bound**power))
    if not bars:
        return
    labels, ratios, bounds = zip(*bars, strict=True)
    places = range(len(bars))
    figure = Figure(figsize=(11, 1 + 0.24 * len(bars)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7ab0" if ratio >= bound else "#d9822b" for _, ratio, bound in bars]
    axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.scatter(bounds, places, marker="|", s=150, color="black", zorder=3)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g} ×")
    axes.set_yticks(places, [label.replace("`", "") for label in labels], fontsize=8)
    axes.set_ylim(len(bars) - 0.4, -0.6)
    axes.set_xlabel("Speed against the best peer. A mark is the goal; orange is short.")
    path.parent.mkdir(exist_ok=True)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


class Report:
    """performance.json in a folder, and what is made from it: performance.md and the chart."""

    def __init__(self, folder: Path, order: list[str]) -> None:
        self._folder = folder
        self._json = folder / "performance.json"
        self._order = order

    def _load(self) -> dict[str, Any]:
        stored: dict[str, Any] = json.loads(self._json.read_text()) if self._json.exists() else {}
        return stored

    def merge(self, name: str, record: Record) -> None:
        """Replaces one job, and drops those that the benchmark no longer has."""
        stored = self._load() | {name: asdict(record)}
        jobs = (job for job in self._order if job in stored)
        lines = (
            f"{json.dumps(job)}: {json.dumps(stored[job], ensure_ascii=False)}" for job in jobs
        )
        self._folder.mkdir(parents=True, exist_ok=True)
        self._json.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    def publish(self) -> None:
        records = [Record.from_json(data) for data in self._load().values()]
        settings = dict.fromkeys(record.setting for record in records)
        parts = {
            "setting": "".join(f"Measured on {setting}.\n" for setting in settings),
            "goals": f"![Ratios and goals]({CHART})\n\n{goals_table(records, is_scaling=False)}",
            "scaling": goals_table(records, is_scaling=True),
            "details": details_table(records),
        }
        page = self._folder / "performance.md"
        text = page.read_text() if page.exists() else ""
        for name, part in parts.items():
            start, end = f"<!-- bench:{name} -->\n", f"<!-- /bench:{name} -->\n"
            before, _, rest = text.partition(start)
            text = f"{before}{start}\n{part}\n{end}{rest.partition(end)[2]}"
        page.write_text(text)
        _draw(records, self._folder / CHART)
