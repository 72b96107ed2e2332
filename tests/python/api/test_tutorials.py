"""The code in the tutorials runs, and draws the plots that they show."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[3] / "docs"


@pytest.mark.parametrize("subject", ["profiles", "grids"])
def test_tutorial(tmp_path, subject):
    page = (DOCS / f"tutorial-{subject}.md").read_text()
    code = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE))
    environment = os.environ | {"MPLBACKEND": "agg"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    (image,) = re.findall(r"!\[.*\]\((.*)\)", page)
    for plot in (DOCS / image, tmp_path / Path(image).name):
        assert plot.read_bytes().startswith(b"\x89PNG")
