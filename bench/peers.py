"""An environment of their own for the newest peers, which need a later Python than we do."""

import hashlib
import pickle
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

PYTHON_VERSION = "3.12"
ENGINES = ("zarr", "icechunk", "tiledb", "pcodec")
_REQUIREMENTS = Path(__file__).with_name("requirements.txt").read_text()
VERSIONS = {
    name: version
    for name, _, version in (line.partition("==") for line in _REQUIREMENTS.splitlines())
    if name in ENGINES
}


class PeerEnvironment:
    """It is made when it is first needed, and anew when the requirements change."""

    def __init__(self, work: Path) -> None:
        self.folder = work / f"peers-{hashlib.sha1(_REQUIREMENTS.encode()).hexdigest()[:8]}"
        self._prefix = self.folder / "environment"

    def python(self) -> Path:
        python, installed = self._prefix / "bin" / "python", self._prefix / "requirements.txt"
        if installed.exists():
            return python
        if not shutil.which("micromamba"):
            raise SystemExit(
                f"{', '.join(ENGINES)} run in an environment that micromamba makes; install that, "
                "or name other peers with --peers"
            )
        print(f"Installing {', '.join(ENGINES)} in {self._prefix}", flush=True)
        create = ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge"]
        subprocess.run([*create, "-p", self._prefix, f"python={PYTHON_VERSION}", "pip"], check=True)
        pip = ["-m", "pip", "install", "--quiet", "--requirement", "/dev/stdin"]
        subprocess.run([python, *pip], input=_REQUIREMENTS, text=True, check=True)
        installed.write_text(_REQUIREMENTS)
        return python

    def call(self, function: Callable[..., object], *arguments: object) -> None:
        subprocess.run(command(self.python(), function, *arguments), check=True)


def command(python: Path, function: Callable[..., object], *arguments: object) -> list[str]:
    """The words that have another Python call one of the benchmark's functions."""
    return [str(python), __file__, pickle.dumps((function, arguments)).hex()]


if __name__ == "__main__":
    wanted, given = pickle.loads(bytes.fromhex(sys.argv[1]))
    wanted(*given)
