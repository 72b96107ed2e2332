"""Makes a wheel require a pyarrow with the Arrow libraries that the wheel was linked to."""

from collections.abc import Mapping
from importlib.metadata import version


def dynamic_metadata(
    _settings: Mapping[str, object], _project: Mapping[str, object]
) -> dict[str, list[str]]:
    # Both numbers are part of the libraries' names: libarrow.so.2700 is 27.0.
    major, minor = version("pyarrow").split(".")[:2]
    return {"dependencies": [f"pyarrow=={major}.{minor}.*"]}


def dynamic_wheel(_settings: Mapping[str, object]) -> dict[str, bool]:
    return {"dependencies": True}
