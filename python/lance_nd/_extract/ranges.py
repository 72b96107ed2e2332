"""The ranges of `sel`, as they are written."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._errors import InvalidArgumentError

_NUMBER = r"[-+]?\d+(?:\.\d+)?"
_TWO_NUMBERS = re.compile(rf"({_NUMBER})\s*(?:[,:;/-]|to|\s|\.{{3,}})\s*({_NUMBER})")


@dataclass(frozen=True)
class Range:
    """Both ends belong to it. An end that is None is open."""

    name: str
    low: Any
    high: Any
    is_slice: bool = False
    """Its ends then come in the order of the labels, as in xarray."""

    @property
    def is_single(self) -> bool:
        return self.low is self.high is not None

    def turned(self) -> Range:
        return Range(self.name, self.high, self.low)

    def __str__(self) -> str:
        low, high = ("" if end is None else str(end) for end in (self.low, self.high))
        return f"{self.name}={low}" if self.is_single else f"{self.name}={low}..{high}"

    def refusal(self, cause: object) -> InvalidArgumentError:
        return InvalidArgumentError(f"cannot select {self}: {cause}")

    def misspelt(self, cause: object) -> InvalidArgumentError:
        pair = _TWO_NUMBERS.fullmatch(str(self.low).strip("()[]")) if self.is_single else None
        form = f"{pair[1]}..{pair[2]}" if pair else "LOW..HIGH"
        return self.refusal(f"{cause}; write a range as {self.name}={form}")


def _unquoted(text: str) -> str:
    return text.strip().strip("'\"").strip()


def _range_of(name: str, value: Any) -> Range:
    if not isinstance(name, str):
        raise TypeError(f"the name of a dimension is text, not {name!r}")
    if isinstance(value, slice) and value.step is None:
        return Range(name, value.start, value.stop, is_slice=True)
    if isinstance(value, tuple) and len(value) == 2:
        return Range(name, *value)
    if isinstance(value, slice | list | tuple | set) or np.ndim(value) or value is None:
        raise TypeError(f"sel takes one value or slice(low, high) for {name!r}, not {value!r}")
    if isinstance(value, str):
        if value.count("..") == 1 and "..." not in value:
            low, high = (_unquoted(end) or None for end in value.split(".."))
            return Range(name, low, high)
        value = _unquoted(value)
    return Range(name, value, value)


def _parse_range(text: str) -> Range:
    name, equals, value = text.partition("=")
    if not (equals and name.strip() and value.strip()):
        raise InvalidArgumentError(f"cannot select {text!r}: write it as DIM=LOW..HIGH")
    return _range_of(name.strip().strip("`"), value)


def parse_ranges(sel: Mapping[str, Any] | Iterable[str] | None) -> list[Range]:
    if isinstance(sel, Mapping):
        return [_range_of(name, value) for name, value in sel.items()]
    return [_parse_range(text) for text in ([sel] if isinstance(sel, str) else sel or ())]
