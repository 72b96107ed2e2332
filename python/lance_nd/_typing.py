"""Names for type annotations."""

import os
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

import numpy as np

Mode: TypeAlias = Literal["create", "overwrite"]
Casting: TypeAlias = Literal["no", "safe", "same_kind", "promote", "auto"]
OnDrop: TypeAlias = Literal["warn", "raise", "ignore"]
PathLike: TypeAlias = str | os.PathLike[str]
At: TypeAlias = int | str | date | np.datetime64
Attrs: TypeAlias = Mapping[str, Any]
Sizes: TypeAlias = Mapping[str, int] | Sequence[tuple[str, int]]
NumpyArray: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Dtype: TypeAlias = np.dtype[Any]


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...


ArrowData: TypeAlias = ArrowStream | ArrowArray


class ColumnOptions(TypedDict, total=False):
    """How a column is encoded. What is not set is chosen page by page."""

    compression: Literal["none", "lz4", "zstd"]
    compression_level: int
    byte_stream_split: Literal["off", "on", "auto"]
    rle_threshold: float
    structural_encoding: Literal["miniblock", "fullzip"]
