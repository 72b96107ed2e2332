"""Calls a store, through the program of tests/cpp/store/driver.cc."""

import contextlib
import json
import os
import subprocess

from cloud.proxy import Proxy
from programs import BIN


class StoreError(Exception):
    def __init__(self, message, kind):
        super().__init__(message)
        self.kind = kind


class Store:
    """One store object in a process of its own. Each method is a command of the driver."""

    def __init__(self, uri, options, **variables):
        self.process = subprocess.Popen(
            [BIN / "store_driver", uri, *(f"{key}={value}" for key, value in options.items())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            text=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def __getattr__(self, command):
        def call(*arguments):
            print(command, *arguments, sep="\t", file=self.process.stdin, flush=True)
            kind, _, text = self.process.stdout.readline().rstrip("\n").partition("\t")
            if kind != "ok":
                raise StoreError(text, kind)
            return json.loads(text)

        return call


@contextlib.contextmanager
def behind(bucket, options=None, **faults):
    """A store with a fresh prefix, and the proxy that it goes through."""
    with Proxy(bucket.port, **faults) as proxy:
        uri, base = bucket.fresh().at_port(proxy.port)
        with Store(uri, base | (options or {})) as store:
            yield store, proxy


def failure(call, *arguments):
    """The error of a call that must fail."""
    try:
        result = call(*arguments)
    except StoreError as error:
        return error
    raise AssertionError(f"it returned {result!r}")
