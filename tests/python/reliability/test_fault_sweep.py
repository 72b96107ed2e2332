"""Spoils the Nth system call of each changing command, for each N, in each way."""

import itertools
import random
import shutil

import pytest

from reliability.changes import CHANGES, Trial
from reliability.disk import FAULTS, Disk, run_watched, tree_of, write_tree
from reliability.states import IS_SOAK, ids_in

# Outside a soak, a seeded share: about one call in so many.
STRIDES = {"error": 90, "short": 150, "full": 25, "lost": 16, "taken": 1, "kill": 90}


def check_report(trial, fault, result, state):
    """The exit code and the message must tell the truth about the table."""
    if result.returncode == 0 and "but not compacted" in result.stderr:
        assert ids_in(state.versions[max(state.versions)]) == trial.change.ids_after
    elif result.returncode == 0:
        assert state == trial.after
    elif fault != "kill":
        assert fault not in ("short", "taken"), result.stderr
        assert result.returncode == 1 and result.stderr, result
        if "cannot tell whether" not in result.stderr and not trial.change.has_steps:
            assert state == trial.before, result.stderr


def check_retry_lasts(trial, disk, state):
    """What the retry acknowledges must be on the disk, even if the first try had done the work."""
    command = trial.command_to_finish(state)
    if command is None:
        return
    result, events = run_watched(command, trial.root)
    assert result.returncode == 0, result.stderr
    for event in events:
        disk.apply(*event)
    shutil.rmtree(trial.root)
    write_tree(disk.after_power_loss(random.Random(0), mixes=0)[0], trial.root)
    trial.check_is_done()


def try_fault(trial, fault, call):
    """Returns whether the command got as far as that call."""
    trial.reset()
    disk = Disk(trial.root)
    untouched = disk.as_it_is()
    result, events = run_watched(trial.arguments, trial.root, (fault, call))
    spoiled = [event for event in events if event[0] == "fault"]
    if not spoiled:
        return False
    for event in events:
        disk.apply(*event)
    try:
        # The trial has read, verified and changed those very bytes already.
        if tree_of(trial.root) == untouched:
            check_report(trial, fault, result, trial.before)
        else:
            state = trial.check_is_whole()
            check_report(trial, fault, result, state)
            check_retry_lasts(trial, disk, state)
    except Exception as error:
        raise AssertionError(f"{fault} at call {call}: {spoiled}; {result.stderr}") from error
    return True


@pytest.mark.parametrize("name", CHANGES)
def test_a_fault_leaves_the_table_before_or_after(name, tmp_path, record_property):
    trial = Trial(name, tmp_path)
    rng = random.Random(name)
    points = 0
    for fault in FAULTS:
        stride = 1 if IS_SOAK else STRIDES[fault]
        for call in itertools.count(rng.randint(1, stride), stride):
            if not try_fault(trial, fault, call):
                break
            points += 1
    assert points > 0
    record_property("disk_faults", points)
