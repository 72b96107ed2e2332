"""The benchmark at its smallest. Each of its jobs checks its own result; no time is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BENCH = Path(__file__).resolve().parents[3] / "bench"


def bench(folder, *arguments):
    places = ["--work", folder / "work", "--out", folder, "--profiles", folder / "none"]
    command = [sys.executable, BENCH / "run.py", "--quick", *places, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads((folder / "performance.json").read_text())


def test_jobs_give_right_results_and_a_rerun_updates_only_its_rows(tmp_path):
    page = tmp_path / "performance.md"
    page.write_text("Above\n<!-- bench:goals -->\nstale\n<!-- /bench:goals -->\nBelow\n")
    chosen = [
        "profiles-*",
        "grids-[wpc]*-rounded",
        "wide-*",
        "versions",
        "cleanup",
        "cold-count",
        "cube-*",
        "summary-*",
        "attribute-*",
        "fragments-filter",
    ]
    first = bench(tmp_path, "--peers", "pylance", "nights-small-grids", *chosen)

    assert len(first) == 23
    for job in first.values():
        assert {name.partition(",")[0] for name in job["results"]} <= {"lance-nd", "pylance"}
        for result in job["results"].values():
            assert (result["failure"], len(result["seconds"])) == ("", 1)
    text = page.read_text()
    assert text.startswith("Above\n") and "\nBelow\n" in text and "stale" not in text
    assert "| `versions`, 20 versions | 3 × pylance |" in text
    assert "3 × pylance" in (tmp_path / "images" / "performance.svg").read_text()

    second = bench(tmp_path, "--ours-only", "versions", "scale-fragments-compact")
    assert list(second.pop("versions")["results"]) == ["lance-nd"]
    assert all(second[name] == job for name, job in first.items() if name != "versions")
    assert "| 2, then 20 fragments: compact | time at most 12 × |" in page.read_text()


@pytest.mark.parametrize(
    ("kind", "peers", "ratio", "outcome"),
    [
        ("better", [{"seconds": [5, 6, 100]}, {"seconds": [9]}], "3.00 ×", "met"),
        ("better", [{"seconds": [5]}, {"failure": "crashed"}], "2.50 ×", "**short**"),
        ("better", [{"seconds": [60], "is_capped": True}], "over 30.0 ×", "met"),
        ("better", [{"seconds": [4], "is_capped": True}], "over 2.00 ×", "unknown"),
        ("better", [{"failure": "crashed"}], "", "peer fails"),
        ("better", [], "", "peer not run"),
        ("within", [{"seconds": [1]}], "2.00 ×", "met"),
        ("within", [{"seconds": [0.5]}], "4.00 ×", "**short**"),
    ],
)
def test_a_goal_is_held_against_the_best_peer(monkeypatch, kind, peers, ratio, outcome):
    monkeypatch.syspath_prepend(BENCH)
    from jobs import Goal
    from report import Result, judge

    results = {name: Result(**peer) for name, peer in zip("ab", peers, strict=False)}
    verdict = judge(Goal("", ("a", "b"), 3, kind), results | {"lance-nd": Result([2])})
    assert (verdict.ratio_text, verdict.outcome) == (ratio, outcome)


@pytest.mark.parametrize(("size", "outcome"), [(100, "**short**"), (101, "met")])
def test_a_goal_can_leave_out_the_peers_with_larger_stores(monkeypatch, size, outcome):
    monkeypatch.syspath_prepend(BENCH)
    from jobs import Goal
    from report import Result, judge

    results = {"lance-nd": Result([2], disk_bytes=100), "a": Result([1], disk_bytes=size)}
    assert judge(Goal("", ("a",), 2, needs_no_larger=True), results).outcome == outcome
