"""Writes random, mostly well-typed predicates over the fields and values of a table."""

import math
import random
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

COMPARISONS = ["=", "==", "!=", "<>", "<", "<=", ">", ">="]
NUMBER_TYPES = [
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "int unsigned",
    "float",
    "double",
]
TIME_TYPES = ["date", "timestamp", "timestamp(0)", "timestamp(3)", "timestamp(9)"]
STOCK = {
    "number": [str(number) for number in (0, 1, -1, 2, 3, 300, 2**24 + 1, 2**53 + 1)]
    + ["0.0", "1.5", "25.5", "-2.5", "1e10"],
    "text": ["''", "'a'", "'A'", "'1'", "'_'", "'é'", "'it''s'", '"ab"'],
    "time": ["date '2020-02-29'", "timestamp '1970-01-01T01:00:00+01:00'"],
    "boolean": ["true", "FALSE"],
}

# What each kind of value can be made from. A {kind} is any expression of that kind, and a capital
# makes it a literal.
FORMS = {
    "number": [
        # Lance's integers wrap around and their quotient is cut, so these are wide or floats.
        "({number} + CAST({number} AS double))",
        "(CAST(TRY_CAST({number} AS smallint) AS bigint) - {Small})",
        "CAST({number} AS double) * {number}",
        "{Small} + {Small} * {Small}",
        "(CAST({number} AS double) / 4)",
        "{Small} / 0.5",
        "(length({text}) % 3)",
        "(- CAST({number} AS double))",
        "abs({number})",
        "ceil({number})",
        "floor({number})",
        "trunc({number})",
        "round({number})",
        "round(CAST({number} AS double), {Small})",
        "sqrt(abs({number}))",
        "power({number}, 2)",
        "exp({number})",
        "ln(abs({number}))",
        "log10(abs({number}))",
        "CAST({time} - {time} AS bigint)",
        "greatest({number}, {number})",
        "least({number}, {Number})",
        # Without the "+ 0", Lance's optimiser would drop the cast and so change the answer.
        "(TRY_CAST({number} AS {NumberType}) + 0)",
        "TRY_CAST({text} AS {NumberType})",
        "CAST({boolean} AS int)",
        "CAST({time} AS bigint)",
        "({number})::double",
        "length({text})",
        "octet_length({text})",
        "strpos({text}, {Text})",
        "date_part({Part}, {time})",
        # Likewise, it finds no row when it compares a year with one that the type cannot hold.
        "(date_part('year', {time}) + 0)",
        "array_length({list})",
        "cardinality({list})",
    ],
    "text": [
        "lower({text})",
        "UPPER({text})",
        "btrim({text})",
        "ltrim({text}, {Text})",
        "rtrim({text})",
        "substr({text}, {Small})",
        "substr({text}, {Small}, 2)",
        "left({text}, {Small})",
        "right({text}, {Small})",
        "replace({text}, {Text}, {text})",
        "split_part({text}, {Text}, {Small})",
        "({text} || {text})",
        "concat({text}, {number})",
        "concat_ws('-', {text}, {text})",
        "CAST({number} AS string)",
        "CAST({time} AS string)",
        "array_to_string({list}, ',')",
    ],
    "time": [
        # Bare, this cast too would be dropped.
        "greatest(CAST({time} AS {TimeType}))",
        "date_trunc({Unit}, {time})",
        "greatest(to_timestamp({time}))",
        "to_timestamp(length({text}))",
        "(CAST({time} AS date) + {Small})",
        "TRY_CAST({text} AS {TimeType})",
    ],
    "boolean": [
        "{text} LIKE {Pattern}",
        "{text} NOT LIKE {Pattern}",
        "{text} ILIKE {Pattern}",
        "{text} LIKE {text}",
        "regexp_like({text}, {Regex})",
        "{text} !~* {Regex}",
        "starts_with({text}, {Text})",
        "ends_with({text}, {text})",
        "contains({text}, {Text})",
        "empty({list})",
        "TRY_CAST({text} AS boolean)",
        "CAST({number} AS boolean)",
        "regexp_like({text}, {Regex}, 'i')",
        "{Any} IS NULL",
        "{Any} is not null",
    ],
}
ANY_KIND = [
    "coalesce({it}, {it})",
    "nullif({it}, {it})",
    "coalesce(CASE WHEN {boolean} THEN {it} ELSE {it} END)",
    "coalesce(CASE {number} WHEN {Number} THEN {it} WHEN {number} THEN {it} END)",
]
LOGIC = [
    "{boolean} AND {boolean}",
    "({boolean} OR {boolean})",
    "{boolean} or {boolean} and {boolean}",
    "NOT {boolean}",
    "NOT ({boolean})",
    "({boolean}) IS TRUE",
    "({boolean}) IS NOT FALSE",
    "({boolean}) IS NULL",
    "({boolean}) = ({boolean})",
]
CHOICES = {
    "Small": ["1", "2", "3", "-1", "-2", "0", "1", "2"],
    "NumberType": NUMBER_TYPES,
    "TimeType": TIME_TYPES,
    "Unit": [
        "'year'",
        "'quarter'",
        "'month'",
        "'day'",
        "'hour'",
        "'minute'",
        "'second'",
    ],
    "Part": ["'quarter'", "'month'", "'day'", "'hour'", "'second'", "'dow'", "'doy'"],
    "Regex": ["'^a'", "'[0-9]+$'", "'a.b'", "'(é|K)'", "'^[^a-z]*$'"],
}


def quote(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def kind_of(arrow_type: pa.DataType) -> str | None:
    if pa.types.is_integer(arrow_type) or pa.types.is_floating(arrow_type):
        return "number"
    if pa.types.is_string(arrow_type) or pa.types.is_large_string(arrow_type):
        return "text"
    if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        return "time"
    return "boolean" if pa.types.is_boolean(arrow_type) else None


def literal_of(value) -> str:
    if isinstance(value, np.datetime64):
        if np.datetime_data(value.dtype)[0] == "D":
            return f"date '{value}'"
        return f"timestamp '{value}'"
    if isinstance(value, np.floating) and not math.isfinite(value):
        return f"CAST('{value}' AS double)"
    return quote(value) if isinstance(value, str) else str(value)


def without_siblings(fields) -> list[pa.Field]:
    """Lance knows a name only by its first field."""
    names = [field.name.partition("@")[0] for field in fields]
    return [field for field, name in zip(fields, names, strict=True) if names.count(name) == 1]


def is_read_otherwise(values: pa.Array, is_list: bool) -> bool:
    """Whether Lance sees a NaN, padding or nanoseconds of noise where we do not."""
    if pa.types.is_floating(values.type):
        return bool(np.isnan(values.to_numpy()).any())
    if kind_of(values.type) == "text":
        return pc.any(pc.ends_with(values, " ")).as_py()
    return (
        is_list and values.type == pa.timestamp("ns") and len(pc.unique(pc.nanosecond(values))) > 2
    )


@dataclass
class Column:
    path: str
    kind: str
    literals: list[str]


class Generator:
    def __init__(self, table: pa.Table, seed: int):
        self.random = random.Random(seed)
        self.paths: list[str] = []
        self.scalars: dict[str, list[Column]] = defaultdict(list)
        self.lists: list[Column] = []
        for field in without_siblings(table.schema):
            self._collect([field.name], table[field.name].combine_chunks())

    def _collect(self, parts: list[str], array: pa.Array):
        path = ".".join(
            part if re.fullmatch(r"[A-Za-z_]\w*", part) else f"`{part.replace('`', '``')}`"
            for part in parts
        )
        self.paths.append(path)
        if pa.types.is_struct(array.type):
            for child in without_siblings(array.type):
                self._collect([*parts, child.name], pc.struct_field(array, [child.name]))
            return
        is_list = pa.types.is_list(array.type)
        values = pc.drop_null(array.flatten() if is_list else array)
        kind = kind_of(values.type)
        if kind is None or len(values) == 0 or is_read_otherwise(values, is_list):
            return
        picked = values.take([self.random.randrange(len(values)) for _ in range(20)])
        if pa.types.is_timestamp(picked.type):  # Lance would cut a finer literal.
            picked = picked.cast(pa.timestamp("s"), safe=False)
        literals = [literal_of(value) for value in picked.to_numpy(zero_copy_only=False)]
        (self.lists if is_list else self.scalars[kind]).append(Column(path, kind, literals))

    def predicate(self) -> str:
        return self._expression("boolean", self.random.choice([0, 1, 1, 2, 2, 3]))

    def _literal(self, kind: str, column: Column | None = None) -> str:
        if self.random.random() < 0.02:
            return "NULL"
        if self.random.random() < 0.3 or not (column or self.scalars[kind]):
            return self.random.choice(STOCK[kind])
        return self.random.choice((column or self.random.choice(self.scalars[kind])).literals)

    def _pattern(self) -> str:
        text = self.random.choice(self.random.choice(self.scalars["text"]).literals)[1:-1]
        pieces = [self.random.choice([c, c, c, c.upper(), "_", "%"]) for c in text[:6]]
        return quote("".join(pieces) + self.random.choice(["", "%", "%", "\\%"]))

    def _fill(self, form: str, kind: str, depth: int) -> str:
        def one(match: re.Match) -> str:
            name = match[1]
            if name in CHOICES:
                return self.random.choice(CHOICES[name])
            if name == "Pattern":
                return self._pattern()
            if name == "Any":
                return self.random.choice(self.paths)
            if name == "list":
                return self.random.choice(self.lists).path
            if name.istitle():
                return self._literal(name.lower())
            return self._expression(kind if name == "it" else name, depth - 1)

        return re.sub(r"\{(\w+)\}", one, form)

    def _expression(self, kind: str, depth: int) -> str:
        roll = self.random.random()
        if depth > 0 and roll < 0.12:
            return self._fill(self.random.choice(ANY_KIND), kind, depth)
        if kind == "boolean":
            if depth > 0 and roll < 0.45:
                return self._fill(self.random.choice(LOGIC), kind, depth)
            if roll > 0.85:
                return self._fill(self.random.choice(FORMS[kind]), kind, depth)
            return self._list_test() if roll > 0.75 else self._comparison(depth)
        if depth > 0 and roll < 0.8:
            return self._fill(self.random.choice(FORMS[kind]), kind, depth)
        lists = [column for column in self.lists if column.kind == kind]
        if lists and (roll > 0.93 or not self.scalars[kind]):
            form = self.random.choice(
                ["{}[1]", "{}[2]", "{}[-1]", "array_max({})", "array_min({})"]
            )
            return form.format(self.random.choice(lists).path)
        if not self.scalars[kind]:
            return self._literal(kind)
        return self.random.choice(self.scalars[kind]).path

    def _comparison(self, depth: int) -> str:
        kinds = ["number"] * 8 + ["text"] * 3 + ["time"] * 3 + ["boolean"]
        kind = self.random.choice([kind for kind in kinds if self.scalars[kind]])
        column = self.random.choice(self.scalars[kind])
        plain = kind == "boolean" or self.random.random() < 0.5
        subject = column.path if plain else self._expression(kind, depth)

        def other() -> str:
            if kind == "boolean" or self.random.random() < 0.7:
                return self._literal(kind, column)
            return self._expression(kind, depth)

        negation = self.random.choice(["", "", "NOT "])
        roll = self.random.random()
        if roll < 0.15:
            items = [self._literal(kind, column) for _ in range(self.random.choice([0, 1, 2, 12]))]
            first = other()
            # In an IN list, Lance takes "CASE x WHEN" for a constant.
            items.append(self._literal(kind, column) if "CASE" in first else first)
            return f"{subject} {negation}IN ({', '.join(items)})"
        if roll < 0.3:
            return f"{subject} {negation}BETWEEN {other()} AND {other()}"
        if roll < 0.35:
            return f"({subject} IS {negation}DISTINCT FROM {other()})"
        left, right = (subject, other()) if roll < 0.85 else (other(), subject)
        return f"{left} {self.random.choice(COMPARISONS)} {right}"

    def _list_test(self) -> str:
        column = self.random.choice(self.lists)
        value = self._literal(column.kind, column)
        if self.random.random() < 0.2 and column.kind != "boolean":
            value = self._expression(column.kind, 0)
        items = ", ".join(self.random.choices(column.literals, k=self.random.choice([1, 2])))
        return self.random.choice(
            [
                f"array_has({column.path}, {value})",
                f"array_contains({column.path}, {value})",
                f"array_has([{items}], {value})",
                f"({value} IS NOT NULL AND array_position({column.path}, {value}) = 2)",
                f"array_has_any({column.path}, [{items}])",
                f"array_has_all({column.path}, [{items}])",
                f"{column.path} = [{items}]",
            ]
        )
