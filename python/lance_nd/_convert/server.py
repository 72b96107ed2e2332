"""The process behind `--engine`. src/archive/sources/engine_process.cc starts and ends it.

Standard input is a socket. A request is a line of words in hex: first the engine with its options,
and then a source with its target each time. An answer is a line too, which is empty unless it says
what is wrong.
"""

import json
import os
import select
import socket
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any


def _parse_value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _describe(error: BaseException) -> str:
    """On one line, with the notes that say which variable it is about."""
    places = reversed(getattr(error, "__notes__", []))
    return " ".join(": ".join([*places, str(error) or type(error).__name__]).split())


def _exit_on_hangup(channel: socket.socket) -> None:
    """A conversion must not go on for hours after its caller was killed."""
    watch = select.poll()
    watch.register(channel, select.POLLRDHUP)
    watch.poll()
    os._exit(0)


def _serve(requests: Iterator[list[str]], answer: Callable[[str], None]) -> None:
    name, *options = next(requests)
    keywords = dict(zip(options[::2], map(_parse_value, options[1::2]), strict=True))
    try:
        from .netcdf_copy import write_copy
        from .xarray_engine import Engine

        engine = Engine(name, keywords)
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        return answer(f"the engine {name!r} needs {package}; run: pip install {package}")
    except Exception as error:
        return answer(_describe(error))
    answer("")
    for source, target in requests:
        try:
            with engine.open(source) as groups:
                write_copy(groups, target)
        except Exception as error:
            answer(f"the engine {name!r} cannot read it: {_describe(error)}{engine.hint(error)}")
        else:
            answer("")


def main() -> None:
    warnings.simplefilter("ignore")  # They advise on calls that the user does not make.
    channel = socket.socket(fileno=0)
    threading.Thread(target=_exit_on_hangup, args=[channel], daemon=True).start()
    _serve(
        (
            [os.fsdecode(bytes.fromhex(word)) for word in line.split(" ")[:-1]]
            for line in channel.makefile("r")
        ),
        lambda text: channel.sendall(f"{text}\n".encode(errors="backslashreplace")),
    )


if __name__ == "__main__":
    main()
