"""What a table holds, for programs and for notebooks."""

import json
from typing import Any

from .. import _native


class Description(dict[str, Any]):
    """What `lance-nd describe --json` reports. A notebook shows it as the page of `--html`."""

    def __init__(self, native: _native.Description) -> None:
        super().__init__(json.loads(native.json()))
        self._native = native

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)

    def _repr_html_(self) -> str:
        return self._native.page()
