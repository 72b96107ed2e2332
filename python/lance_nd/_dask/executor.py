"""Runs the library's tasks on a Dask cluster."""

from __future__ import annotations

import os
import threading
import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING

from .. import _native
from .._errors import InvalidArgumentError
from .._location import Location

if TYPE_CHECKING:
    from distributed import Client

_POLL_SECONDS = 0.25


def run_task(task: bytes, location: Location) -> bytes:
    """What a worker runs. An error of the library is part of the result."""
    return _native.run_task(task, os.fsencode(location.uri), dict(location.storage))


class Runner:
    """An executor, as the native module wants it. Dask runs a task again if its worker dies."""

    def __init__(self, client: Client, location: Location) -> None:
        if location.uri.startswith("memory://"):
            raise InvalidArgumentError("workers cannot reach a table in this process's memory")
        self._client = client
        self._location = location
        # A cluster that scales on demand starts with no worker.
        self.slots = max(sum(client.nthreads().values()), 2)

    def run(self, task: bytes, is_stopped: Callable[[], bool]) -> tuple[bool, bytes]:
        """Whether the task ran, and its result or what kept it from running."""
        try:
            key = f"lance-nd-{uuid.uuid4().hex}"
            future = self._client.submit(run_task, task, self._location, key=key)
            # A timeout in `result` would cancel a download that other threads are waiting for.
            finished = threading.Event()
            future.add_done_callback(lambda _: finished.set())
            while not is_stopped():
                if finished.wait(_POLL_SECONDS) or future.done():
                    return True, future.result()
            future.cancel()
            return False, b"stopped"
        except BaseException as error:
            message = f"Dask could not run a task: {type(error).__name__}: {error}"
            return False, message.encode(errors="replace")


def runner(client: Client | None, location: Location) -> Runner | None:
    return None if client is None else Runner(client, location)
