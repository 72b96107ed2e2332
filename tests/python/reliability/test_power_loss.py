"""Cuts the power after each system call of each changing command, in a model of the disk."""

import random
import shutil

import pytest

from reliability.changes import CHANGES, Trial
from reliability.disk import Disk, run_watched, tree_of, write_tree
from reliability.states import IS_SOAK
from tables import make_table


def distinct(trees):
    """Without those that differ only in leases, drafts and empty folders."""

    def key(tree):
        passing = (".lease", ".draft")
        return frozenset(
            (path, content)
            for path, content in tree.items()
            if content is not None and path.suffix not in passing
        )

    return list({key(tree): tree for tree in trees}.values())


def restart_with(trial, tree):
    shutil.rmtree(trial.root)
    write_tree(tree, trial.root)
    return trial.check_is_whole()


@pytest.mark.parametrize("name", CHANGES)
def test_a_power_loss_leaves_the_table_before_or_after(name, tmp_path, record_property):
    trial = Trial(name, tmp_path)
    trial.reset()
    disk = Disk(trial.root)
    result, events = run_watched(trial.arguments, trial.root)
    assert result.returncode == 0, result.stderr

    rng = random.Random(name)
    midway = []
    for event in events:
        disk.apply(*event)
        midway += disk.after_power_loss(rng, mixes=16)
    assert disk.as_it_is() == tree_of(trial.root), "a system call went past the shim"

    acknowledged = distinct(disk.after_power_loss(rng, mixes=16))
    for tree in acknowledged:
        assert restart_with(trial, tree) == trial.after
        trial.check_is_done()

    midway = distinct(midway)
    chosen = midway if IS_SOAK else rng.sample(midway, min(len(midway), 5))
    for tree in chosen:
        trial.check_can_finish(restart_with(trial, tree))
    record_property("power_losses", len(acknowledged) + len(chosen))


def test_export_flushes_the_names_of_its_files(tmp_path):
    table = make_table(tmp_path, [2])
    result, events = run_watched(["export", table, tmp_path / "disk/out"], tmp_path / "disk")
    assert result.returncode == 0, result.stderr
    # The journal goes only once the names last.
    before = events[: max(n for n, event in enumerate(events) if event[1].suffix == ".export")]
    assert before[-2:] == [("flush", tmp_path / "disk/out", ""), ("flush", tmp_path / "disk", "")]
