"""The records that ingest makes of the tests' NetCDF files: whole, and with one variable each."""

import json
import tempfile
from pathlib import Path

import lance_nd
from netcdf_kinds import write_kinds


def write(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = write_kinds(Path(scratch) / "files")
        lance_nd.ingest(files, Path(scratch) / "table", jobs=1)
        texts = [row._row.record for row in lance_nd.open(Path(scratch) / "table").scan()]
    for path, text in zip(files, texts, strict=True):
        (folder / f"{path.stem}.json").write_text(text)
        record = json.loads(text)
        for number, (name, dims, form, *fixes) in enumerate(record["vars"]):
            alone = record | {"forms": [record["forms"][form]], "vars": [[name, dims, 0, *fixes]]}
            (folder / f"{path.stem}-{number}.json").write_text(
                json.dumps(alone, separators=(",", ":"))
            )
