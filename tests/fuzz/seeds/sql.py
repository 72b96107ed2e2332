"""Every form of the SQL tests' generator, on the rows of sql_fuzzer.cc and on their points."""

import random
import re
from pathlib import Path

from sql_generator import ANY_KIND, CHOICES, COMPARISONS, FORMS, LOGIC, STOCK


def _attributes(*names: str) -> list[str]:
    return [f"__global_attrs__.{name}" for name in names]


IN_ROWS = {
    "number": [*_attributes("n", "big", "x", "id"), "n", "T.attrs.limit", "nd_max(T)", "nd_min(V)"],
    "text": [*_attributes("s"), "s", "nd_max(QC)", "T.dim_names[1]"],
    "time": [*_attributes("t", "day"), "nd_min(time)"],
    "boolean": [*_attributes("flag"), "nd_any(T > 3)", "nd_all(P < 501)", "V IS NULL"],
    "list": [*_attributes("range"), "T.values", "P.values", "QC.values", "P.dim_sizes"],
}
AT_POINTS = {
    "number": ["T", "P", "U", "H", "V", "T.attrs.limit", "nd_max(P)"],
    "text": ["QC"],
    "time": ["time", "time + wait"],
    "boolean": ["B", "T > 3", "V = 0.5", "ragged IS NULL", "QC != '1'"],
    "list": ["ragged", "T.dim_sizes"],
}
TERMS = [
    *(f"{{it}} {comparison} {{It}}" for comparison in COMPARISONS),
    "{it} BETWEEN {It} AND {It}",
    "{it} NOT IN ({It}, {it})",
    "{it} IN (" + ", ".join(["{It}"] * 9) + ")",
    "({it} IS DISTINCT FROM {it})",
]
OTHERS = [
    "T.values > 5 OR P.values BETWEEN 1 AND 8 /* bounds */",
    "array_has(P.values, 500) AND array_position(T.values, 3) = 2 -- lists",
    "array_has_any(P.values, [7]) OR array_has_all(QC.values, ['1']) OR P.values = ARRAY[7]",
    "array_min(T.values) < array_max(V.values) OR array_has([1, NULL], n)",
    "`__stats__:T`.max > 1 AND T['attrs'].limit = 2_0 AND `V@int64` IS NULL;",
    "EXTRACT(year FROM __global_attrs__.t - INTERVAL '1 day 6 hours') = 2020",
    "CAST(s AS binary) = x'00ff' OR s LIKE 'é\\%_' ESCAPE '\\' OR s ~ '\\d[[:alpha:]]'",
    "nd_count(T > 3 AND time > '2020-01-01') >= 1 AND 25.1 BETWEEN nd_min(T) AND nd_max(T)",
    "nd_any(in_units(T, 'K') > 280) OR is_decoded(time) AND nd_max(time) <= '2020-02-30'",
    "nd_any(time = '2020-02' OR time + INTERVAL '1 month' > '2020/03/30') AND flag",
    "nd_any(size > 0 AND T > 1)",
    "date_trunc('month', time) AS month",
    "T.max DESC",
    "nd_any(within(T, P, 'POLYGON((0 0, 9 0, 9 9, 0 0))')) OR nd_min(distance_km(T, P, 3, 9)) < 50",
    "within(T, P, 'POLYGON((350 0, 9 0, 9 9, 350 0))') OR distance_km(1, 7, T, P) BETWEEN 1 AND 20",
    "round(avg(T) - min(P), 1) / count(*) AS x",
    "nd_any(isnan(T) OR P * P / U % 3 > -P) OR n - __global_attrs__.big < 0",
]


def _fill(form: str, kind: str, names: dict[str, list[str]], chance: random.Random) -> str:
    choices = {
        **CHOICES,
        **names,
        **{name.title(): literals for name, literals in STOCK.items()},
        "it": names[kind],
        "It": STOCK[kind],
        "Any": names["list"],
        "Pattern": ["'a%'", "'_b'"],
    }
    return re.sub(r"\{(\w+)\}", lambda match: chance.choice(choices[match[1]]), form)


def write(folder: Path) -> None:
    chance = random.Random(0)
    texts = list(OTHERS)
    for names, frames in [(IN_ROWS, ["{}"]), (AT_POINTS, ["{}", "nd_any({})", "NOT nd_all({})"])]:
        conditions = [("boolean", form) for form in LOGIC]
        for kind, forms in FORMS.items():
            conditions += [(kind, term) for term in TERMS]
            conditions += [
                (kind, chance.choice(TERMS).replace("{it}", f"({form})", 1))
                for form in forms + ANY_KIND
            ]
        for kind, form in conditions:
            texts.append(chance.choice(frames).format(_fill(form, kind, names, chance)))
    for number, text in enumerate(texts):
        (folder / f"{number}.sql").write_text(text)
