"""Areas in each form that `within` takes."""

from pathlib import Path

TEXTS = [
    "POLYGON((0 0, 10 0, 10 10, 0 10, 0 0), (2 2, 2 4, 4.5 4, 2 2))",
    "polygon ((170 -10, -170 -10, -170 10, 170 10, 170 -10), (179 0, -179 0, -179 1, 179 0))",
    "SRID=4326;POLYGON((-180 60, 180 60, 180 90, -180 90, -180 60))",
    "MULTIPOLYGON(((350 0, 10 0, 10 5, 350 0)), ((1e2 -5.5, +120 -9e1, 130 .5, 1e2 -5.5)))",
    "POLYGON ZM ((170 -1 0 0, 180 -1 0 0, -180 -1 0 0, -170 0 0 0, 170 1 0 0, 170 -1 0 0))",
    "POLYGON EMPTY",
    "POINT(0 0)",
]


def write(folder: Path) -> None:
    for number, text in enumerate(TEXTS):
        (folder / f"{number}.txt").write_text(text)
