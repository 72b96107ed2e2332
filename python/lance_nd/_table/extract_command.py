"""The process behind `lance-nd extract`. src/cli/commands/extract.cc starts it.

Standard input is a socket that brings a line of words in hex, which are pairs of a keyword and a
value. It takes back "+" and the result as JSON, or "-" and a message. A hangup stops the work.
"""

import _thread
import json
import os
import re
import signal
import socket
import threading
import warnings
from typing import Any

from .._errors import LanceNdError
from .table import Table

_LISTS = ("project", "drop_variables", "sel", "concat_dim", "storage")
_KEYWORD = re.compile(
    r"\b(concat_dim|join|compat|tolerance|pad|drop_variables|filter|group|project)="
    r"""(\[[^]]*]|"[^"]*"|\w[\w.+-]*\w|\w)?"""
)


def _as_option(keyword: re.Match[str]) -> str:
    """Advice names the keywords of Python, which are options here."""
    option, value = "--" + keyword[1].replace("_", "-"), keyword[2] or ""
    if value == "None":
        return f"no {option}"
    items = re.findall(r'"([^"]*)"', value)
    return option if value in ("", "True") else f"{option} {','.join(items) or value}"


def _tolerance(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _run(words: list[str]) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for name, value in zip(words[::2], words[1::2], strict=True):
        keywords[name] = [*keywords.get(name, ()), value] if name in _LISTS else value
    storage = dict(pair.split("=", 1) for pair in keywords.pop("storage", ()))
    table = Table.open(keywords.pop("table"), storage, int(keywords.pop("version")))
    if "tolerance" in keywords:
        keywords["tolerance"] = _tolerance(keywords["tolerance"])
    keywords["pad"] = "pad" in keywords
    return table.extract(**keywords)


def _stop_on_hangup(control: socket.socket) -> None:
    control.recv(1)
    _thread.interrupt_main(signal.SIGUSR1)


def main() -> None:
    warnings.simplefilter("ignore")  # They advise on calls that the user does not make.
    # The command decides what these mean, and the partial file must go in any case.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGUSR1, signal.default_int_handler)
    control = socket.socket(fileno=0)
    line = control.makefile("r").readline()
    words = [os.fsdecode(bytes.fromhex(word)) for word in line.split(" ")[:-1]]
    try:
        threading.Thread(target=_stop_on_hangup, args=[control], daemon=True).start()
        try:
            answer = "+" + json.dumps(_run(words))
        except LanceNdError as error:
            answer = "-" + _KEYWORD.sub(_as_option, str(error))
        except Exception as error:
            answer = f"-cannot extract: {error or type(error).__name__}"
        control.sendall(answer.encode(errors="backslashreplace"))
    finally:
        os._exit(0)  # That ends the answer. After a hangup nobody waits for one.


if __name__ == "__main__":
    main()
