"""Python and NumPy values as JSON that gives them back with their types.

None, bool, int, str, finite floats and lists stand for themselves. Any other value is an object
with one key, which names its type.
"""

import math
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np

from .._typing import Dtype

_CLASSES = {"str": str, "bytes": bytes, "int": int, "float": float, "bool": bool, "object": object}


def is_utf8(text: str) -> bool:
    """False for text with lone surrogates, such as a file name in another encoding."""
    return text.isascii() or text.encode(errors="replace").decode() == text


def dump_dtype(dtype: Dtype) -> Any:
    if dtype.kind == "T":
        return {"text": [dump(dtype.na_object)] if hasattr(dtype, "na_object") else []}
    if dtype.subdtype is not None:
        return {"base": dump_dtype(dtype.base), "shape": list(dtype.shape)}
    if dtype.names is not None and dtype.fields is not None:
        return {
            "names": list(dtype.names),
            "formats": [dump_dtype(dtype[name]) for name in dtype.names],
            "offsets": [dtype.fields[name][1] for name in dtype.names],
            "itemsize": dtype.itemsize,
            "aligned": dtype.isalignedstruct,
        }
    return {"base": dtype.str, "metadata": dump(dtype.metadata)} if dtype.metadata else dtype.str


def load_dtype(json: Any) -> Dtype:
    dtype: Dtype
    if isinstance(json, str):
        dtype = np.dtype(json)
    elif "text" in json:
        gap = load(json["text"])
        dtype = np.dtypes.StringDType(na_object=gap[0]) if gap else np.dtypes.StringDType()
    elif "names" in json:
        dtype = np.dtype(json | {"formats": [load_dtype(one) for one in json["formats"]]})
    elif "shape" in json:
        dtype = np.dtype((load_dtype(json["base"]), tuple(json["shape"])))
    else:
        dtype = np.dtype(json["base"], metadata=load(json["metadata"]))
    return dtype


def _dump_numpy(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind in "OT":
        content: Any = dump(array.ravel().tolist())
    elif array.dtype.hasobject or isinstance(value, np.ma.MaskedArray):
        raise TypeError("a masked array, or a structured one with objects, cannot be stored")
    else:
        content = array.tobytes().hex()
    shape = list(array.shape) if isinstance(value, np.ndarray) else None
    return {"numpy": [dump_dtype(array.dtype), shape, content]}


def _load_numpy(json: Any) -> Any:
    dtype, shape, content = load_dtype(json[0]), json[1], json[2]
    if isinstance(content, str):
        array = np.frombuffer(bytearray.fromhex(content), dtype)
    else:
        array = np.fromiter(load(content), object, len(content)).astype(dtype)
    return array[0] if shape is None else array.reshape(shape)


def dump(value: Any) -> Any:
    """Raises `TypeError` for a value that would not come back equal."""
    if isinstance(value, np.ndarray | np.generic):
        return _dump_numpy(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        return int(value) if abs(value) < 2**63 else {"int": hex(value)}
    if isinstance(value, float):
        return value if math.isfinite(value) else {"float": repr(value)}
    if isinstance(value, str):
        return value if is_utf8(value) else {"str": value.encode(errors="surrogatepass").hex()}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, complex):
        return {"complex": [dump(value.real), dump(value.imag)]}
    if isinstance(value, list):
        return [dump(item) for item in value]
    if isinstance(value, tuple):
        return {"tuple": dump(list(value))}
    if isinstance(value, set | frozenset):
        return {"set": dump(sorted(value, key=repr))}
    if isinstance(value, Mapping):
        return {"dict": [[dump(key), dump(item)] for key, item in value.items()]}
    if isinstance(value, np.dtype):
        return {"dtype": dump_dtype(value)}
    if isinstance(value, type) and issubclass(value, np.generic):
        return {"scalar_type": np.dtype(value).str}
    if isinstance(value, type) and value in _CLASSES.values():
        return {"class": value.__name__}
    if type(value) in (datetime, date):
        return {type(value).__name__: value.isoformat()}
    if type(value) is timedelta:
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    raise TypeError(f"a value of type {type(value).__name__} cannot be stored")


_LOADERS: dict[str, Callable[[Any], Any]] = {
    "numpy": _load_numpy,
    "int": lambda json: int(json, 16),
    "float": float,
    "str": lambda json: bytes.fromhex(json).decode(errors="surrogatepass"),
    "bytes": bytes.fromhex,
    "complex": lambda json: complex(*load(json)),
    "tuple": lambda json: tuple(load(json)),
    "set": lambda json: set(load(json)),
    "dict": lambda json: dict(load(json)),
    "dtype": load_dtype,
    "scalar_type": lambda json: np.dtype(json).type,
    "class": _CLASSES.__getitem__,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "timedelta": lambda json: timedelta(*json),
}


def load(json: Any) -> Any:
    if isinstance(json, list):
        return [load(item) for item in json]
    if isinstance(json, dict):
        ((kind, content),) = json.items()
        return _LOADERS[kind](content)
    return json
