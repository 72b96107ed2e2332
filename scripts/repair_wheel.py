"""Makes a wheel that needs no system library: copies them into it, together with their licences.

The licences come from the Debian or Ubuntu packages that the wheel was built with.
"""

import argparse
import importlib.metadata
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from auditwheel.wheeltools import InWheel

# Arrow's libraries stay those of pyarrow.
REPAIR = ["repair", "--exclude", "libarrow*", "--exclude", "libparquet*"]

# auditwheel cannot see these, since they are headers, static libraries or data.
BUILT_IN = [
    "libcli11-dev",
    "libfmt-dev",
    "libhwy-dev",
    "libprotozero-dev",
    "libudunits2-data",
    "nlohmann-json3-dev",
]

COMMON_LICENCES = Path("/usr/share/common-licenses")


def package_of(library: Path) -> str:
    """auditwheel puts a hash into the name of each copy."""
    name = re.sub(r"-[0-9a-f]{8}(?=\.)", "", library.name, count=1)
    search = ["dpkg-query", "--search", f"*/{name}"]
    found = subprocess.run(search, capture_output=True, text=True, check=False)
    if found.returncode != 0:
        sys.exit(f"{name} is from no Debian package, so its licence is unknown")
    return found.stdout.partition(":")[0]


def add_licences(dist_info: Path) -> None:
    folder = dist_info / "licenses" / "bundled"
    (folder / COMMON_LICENCES.name).mkdir(parents=True)
    for package in {*map(package_of, dist_info.parent.glob("*.libs/*")), *BUILT_IN}:
        notice = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / package).write_bytes(notice)
        # A notice only refers to the texts of the well-known licences.
        for name in re.findall(r"common-licenses/([\w.+-]*\w)", notice.decode(errors="replace")):
            if (COMMON_LICENCES / name).is_file():
                shutil.copyfile(COMMON_LICENCES / name, folder / COMMON_LICENCES.name / name)
    (licence,) = (
        one
        for one in importlib.metadata.files("nanobind") or []
        if one.match("*-info/licenses/LICENSE")
    )
    (folder / "nanobind").write_bytes(licence.read_binary())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path, help="what `pip wheel` has built")
    parser.add_argument("folder", type=Path, help="where the new wheel goes")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    # auditwheel needs the patchelf that lies beside this Python.
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    with tempfile.TemporaryDirectory() as work:
        command = [sys.executable, "-m", "auditwheel", *REPAIR, "--wheel-dir", work]
        subprocess.run([*command, arguments.wheel], env=os.environ | {"PATH": path}, check=True)
        (repaired,) = Path(work).glob("*.whl")
        with InWheel(repaired, Path(work, "licensed")) as root:
            add_licences(*root.glob("*.dist-info"))
        shutil.move(Path(work, "licensed"), arguments.folder / repaired.name)


if __name__ == "__main__":
    main()
