"""Dates and units, and the records that the other fuzzer of records starts from."""

from pathlib import Path

import encoding_record

TEXTS = [
    *("2024", "2024-03", "2024/03/01 12:00:00.5+01:00", "20240301T1200Z", "March 1, 2024 3 pm"),
    *("days since 1850", "3 hours after 01-JAN-2019 06:00 UTC", "months since 1960-01-01"),
    *(
        "degree_Celsius",
        "deg C",
        "umol kg-1",
        "1e-3 m^2/s",
        "lg(re 1 mW)",
        "K @ 273.15",
        "-9, 1e34f",
    ),
]


def write(folder: Path) -> None:
    encoding_record.write(folder)
    for number, text in enumerate(TEXTS):
        (folder / f"{number}.txt").write_text(text)
