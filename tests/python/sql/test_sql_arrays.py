"""The array functions, their stats tests, prune and point queries agree with NumPy."""

import operator
import os
import random
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

import lance
import numpy as np
import pyarrow as pa
import pytest

from sql_driver import BUILD, Driver
from sql_generator import literal_of
from sql_tables import Cell, not_nan, stats_column, table_of, variable_column

CASES = int(os.environ.get("LANCE_ND_SQL_CASES", "300"))
SEED = int(os.environ.get("LANCE_ND_SQL_SEED", "1"))

NUMBERS = [0, 1, 2, -3, 25, 100, 300, -0.0, 1.5, 25.1, 25.3, 0.1, 2**24 + 1]
POOLS = {
    "TEMP": np.array([*NUMBERS, np.nan, np.nan, np.inf], "f4"),
    "PRES": np.array([*NUMBERS, np.nan, -np.inf], "f8"),
    "half": np.array([0, 1, 1.5, 25.1, 0.1, np.nan], "f2"),
    "count": np.array([0, 1, 2, -3, 25, 2**24 + 1], "i4"),
    "flag": np.array([0, 1, 2, 25, 255], "u1"),
    "QC": np.array(["1", "2", "4", "", "é"], object),
    "JULD": np.array([0, 1, -1, 1_700_000_000], "M8[s]"),
    "land": np.array([True, False]),
}
NUMERIC = ["TEMP", "PRES", "half", "count", "flag"]
TYPES = {name: pa.array(pool).type for name, pool in POOLS.items()}
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}

Row = dict[str, Cell]
Points = dict[str, np.ma.MaskedArray]


def generated_rows(seed: int, count: int) -> list[Row]:
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(count):
        # One grid spans several of the blocks in which points are evaluated.
        large = number == count // 2
        sizes = [23, 41, 73] if large else rng.choice([0, 1, 2, 2, 3, 3, 4, 4, 5, 9], 3)
        grid = dict(zip("xyz", sizes, strict=True))
        row = {}
        for name, pool in POOLS.items():
            if not large and rng.random() < 0.15:
                continue
            dims = tuple(map(str, rng.permutation(list(grid))[: rng.integers(2 * large, 4)]))
            shape = [grid[dim] if large or rng.random() < 0.9 else 1 for dim in dims]
            values = rng.choice(rng.choice(pool, 3), int(np.prod(shape))).reshape(shape)
            mask = rng.random(values.shape) < rng.choice([0, 0, 0.3, 1 - 0.9 * large])
            row[name] = Cell(dims, np.ma.array(values, mask=mask))
        rows.append(row)
    return rows


def table_for(rows: list[Row], stats: bool) -> pa.Table:
    numbers = pa.array([{"row": number} for number in range(len(rows))])
    columns = [(pa.field("__global_attrs__", numbers.type), numbers)]
    for name, value_type in TYPES.items():
        cells = [row.get(name) for row in rows]
        columns.append(variable_column(name, value_type, cells))
        if stats and name != "land":
            columns.append(stats_column(name, value_type, cells))
    # Dimensions combine only if a variable spans them.
    spanning = Cell(("x", "y", "z", "none"), np.ma.zeros((1, 1, 1, 0)))
    return table_of([*columns, variable_column("spanning", pa.float64(), [spanning] * len(rows))])


def broadcast(row: Row, names: set[str]) -> Points:
    """Flat values on the common grid, whose dimensions are ordered as the format prescribes."""
    cells = {name: cell for name, cell in row.items() if name in names}
    highest = max(reversed(cells.values()), key=lambda cell: len(cell.dims))
    dims = list(dict.fromkeys([*highest.dims, *(d for c in cells.values() for d in c.dims)]))

    def align(cell: Cell, array: np.ndarray) -> np.ndarray:
        own = [*cell.dims, *(dim for dim in dims if dim not in cell.dims)]
        padded = array.reshape(array.shape + (1,) * (len(own) - array.ndim))
        return padded.transpose([own.index(dim) for dim in dims])

    values = np.broadcast_arrays(*(align(c, c.values.data) for c in cells.values()))
    masks = np.broadcast_arrays(*(align(c, np.ma.getmaskarray(c.values)) for c in cells.values()))
    size = values[0].size
    return {name: np.ma.array(POOLS[name][:1].repeat(size), mask=True) for name in names} | {
        name: np.ma.array(data.ravel(), mask=mask.ravel())
        for name, data, mask in zip(cells, values, masks, strict=True)
    }


@dataclass
class Expression:
    """SQL, and how NumPy works it out: values and where they are known, or where true and false."""

    text: str
    names: set[str]
    evaluate: Callable[[Points], tuple]


def variable(name: str) -> Expression:
    def evaluate(points):
        values = points[name].data
        return values, ~np.ma.getmaskarray(points[name]) & not_nan(values)

    return Expression(name, {name}, evaluate)


def constant(value) -> Expression:
    return Expression(literal_of(value), set(), lambda _: (value, True))


def arithmetic(left: Expression, symbol: str, right: Expression) -> Expression:
    def evaluate(points):
        (a, a_known), (b, b_known) = left.evaluate(points), right.evaluate(points)
        if np.result_type(a, b).kind in "iu":
            a = a.astype("i8")
        result = ARITHMETIC[symbol](a, b)
        return result, a_known & b_known & not_nan(result)

    return Expression(f"({left.text} {symbol} {right.text})", left.names | right.names, evaluate)


def comparison(left: Expression, symbol: str, right: Expression) -> Expression:
    def evaluate(points):
        (a, a_known), (b, b_known) = left.evaluate(points), right.evaluate(points)
        holds = COMPARISONS[symbol](a, b)
        return a_known & b_known & holds, a_known & b_known & ~holds

    return Expression(f"{left.text} {symbol} {right.text}", left.names | right.names, evaluate)


def negation(operand: Expression) -> Expression:
    return Expression(f"NOT ({operand.text})", operand.names, lambda p: operand.evaluate(p)[::-1])


def junction(word: str, operands: list[Expression], text: str | None = None) -> Expression:
    def evaluate(points):
        true, false = zip(*(operand.evaluate(points) for operand in operands), strict=True)
        if word == "AND":
            return np.all(true, axis=0), np.any(false, axis=0)
        return np.any(true, axis=0), np.all(false, axis=0)

    text = text or "(" + f" {word} ".join(operand.text for operand in operands) + ")"
    return Expression(text, set().union(*(operand.names for operand in operands)), evaluate)


class Conditions:
    def __init__(self, seed: int):
        self.random = random.Random(seed)

    def constant(self, name: str) -> Expression:
        if name == "JULD":
            offset = np.timedelta64(self.random.choice([0, 0, 500]), "ms")
            return constant(self.random.choice(POOLS[name]) + offset)
        return constant(self.random.choice(NUMBERS if name in NUMERIC else POOLS[name].tolist()))

    def number(self) -> Expression:
        left = variable(self.random.choice(NUMERIC))
        if self.random.random() < 0.5:
            return left
        right = self.random.choice([variable(self.random.choice(NUMERIC)), self.constant("TEMP")])
        return arithmetic(left, self.random.choice(list(ARITHMETIC)), right)

    def condition(self, depth: int = 2) -> Expression:
        roll = self.random.random()
        if depth > 0 and roll < 0.4:
            operands = [self.condition(depth - 1), self.condition(depth - 1)]
            return junction(self.random.choice(["AND", "OR"]), operands)
        if depth > 0 and roll < 0.5:
            return negation(self.condition(depth - 1))
        name = self.random.choice(list(POOLS))
        subject, symbol = variable(name), self.random.choice(list(COMPARISONS))
        form = self.random.choice(["plain", "plain", "mirrored", "numbers", "between", "in"])
        if form == "numbers":
            other = self.random.choice([self.number(), self.constant("TEMP")])
            return comparison(self.number(), symbol, other)
        if form == "between":
            low, high = self.constant(name), self.constant(name)
            sides = [comparison(subject, ">=", low), comparison(subject, "<=", high)]
            return junction("AND", sides, f"{name} BETWEEN {low.text} AND {high.text}")
        if form == "in":
            items = [self.constant(name) for _ in range(self.random.choice([1, 2, 10]))]
            text = f"{name} IN ({', '.join(item.text for item in items)})"
            return junction("OR", [comparison(subject, "=", item) for item in items], text)
        if form == "mirrored":
            return comparison(self.constant(name), symbol, subject)
        return comparison(subject, symbol, self.constant(name))


def evaluate_rows(expression: Expression, rows: list[Row], needs=all) -> list[tuple | None]:
    with np.errstate(all="ignore"):
        return [
            expression.evaluate(broadcast(row, expression.names))
            if needs(name in row for name in expression.names)
            else None
            for row in rows
        ]


def check(driver: Driver, text: str, expected: list[bool | None]) -> int:
    """Checks all three outcomes, and returns how many rows the stats tests ruled out."""
    ruled_out = 0
    for predicate, outcome in [(text, True), (f"NOT ({text})", False)]:
        rows = [number for number, each in enumerate(expected) if each == outcome]
        assert driver.rows(predicate) == rows, predicate
        kept = driver.rows(predicate, "stats")
        assert set(rows) <= set(kept), predicate
        ruled_out += len(expected) - len(kept)
    return ruled_out


@pytest.fixture(scope="module")
def rows():
    return generated_rows(SEED, 30)


@pytest.fixture(scope="module")
def driver(rows, tmp_path_factory):
    with Driver(table_for(rows, stats=True), tmp_path_factory.mktemp("arrays")) as running:
        yield running


@pytest.mark.parametrize("stats", [True, False])
def test_any_all_and_count(rows, tmp_path, stats):
    conditions = Conditions(SEED + stats)
    ruled_out = 0
    with Driver(table_for(rows, stats), tmp_path) as driver:
        for _ in range(CASES // 3):
            condition = conditions.condition()
            outcomes = evaluate_rows(condition, rows)
            counts = [each and (int(each[0].sum()), int(each[1].sum())) for each in outcomes]
            count = conditions.random.choice([each[0] for each in counts if each])
            symbol = conditions.random.choice(list(COMPARISONS))
            found = [each and each[0].any() for each in evaluate_rows(condition, rows, any)]
            for text, answer in [
                (
                    f"nd_any({condition.text})",
                    [f or (c and False) for f, c in zip(found, counts, strict=True)],
                ),
                (
                    f"nd_all({condition.text})",
                    [c and (c[1] == 0 if any(c) else None) for c in counts],
                ),
                (
                    f"nd_count({condition.text}) {symbol} {count}",
                    [c and COMPARISONS[symbol](c[0], count) for c in counts],
                ),
            ]:
                ruled_out += check(driver, text, answer)
    # Without stats, only the rows that lack a variable are ruled out.
    assert ruled_out > 10 * CASES if stats else 0 < ruled_out < 10 * CASES


def test_min_and_max(rows, driver):
    conditions = Conditions(SEED)
    for _ in range(CASES // 3):
        name = conditions.random.choice(list(POOLS))
        argument = conditions.number() if name in NUMERIC else variable(name)
        bound, symbol = (
            conditions.constant(name),
            conditions.random.choice(list(COMPARISONS)),
        )
        present = [each and each[0][each[1]] for each in evaluate_rows(argument, rows)]
        for pick in (np.min, np.max):
            with np.errstate(all="ignore"):
                expected = [
                    COMPARISONS[symbol](pick(values), bound.evaluate({})[0])
                    if values is not None and len(values)
                    else None
                    for values in present
                ]
            check(
                driver,
                f"nd_{pick.__name__}({argument.text}) {symbol} {bound.text}",
                expected,
            )


def test_prune_keeps_the_rows_whose_bounds_allow_a_match(rows, driver):
    conditions = Conditions(SEED)
    for _ in range(CASES // 3):
        name = conditions.random.choice([*NUMERIC, "QC", "JULD"])
        bound, symbol = (
            conditions.constant(name),
            conditions.random.choice(["=", "<", "<=", ">"]),
        )
        x = bound.evaluate({})[0]
        expected = []
        for number, each in enumerate(evaluate_rows(variable(name), rows)):
            if each is None:
                continue
            values = each[0][each[1]]
            with np.errstate(all="ignore"):
                if len(values) == 0 or (
                    values.min() <= x <= values.max()
                    if symbol == "="
                    else COMPARISONS[symbol](values, x).any()
                ):
                    expected.append(number)
        text = f"{name}.values {symbol} {bound.text}"
        assert driver.rows(text, "prune") == expected, text


def test_prune_learns_nothing_from_a_reduction_of_a_constant(rows, driver):
    for other in ("TEMP.dim_sizes", "__global_attrs__"):
        assert driver.rows(f"nd_min(1) < {other}", "prune") == list(range(len(rows)))


def test_points(rows, driver):
    conditions = Conditions(SEED)
    for case in range(CASES // 6):
        select = conditions.random.sample(list(POOLS), conditions.random.choice([1, 2, 3]))
        where = conditions.condition(1) if case % 5 else None
        needed = where.names if where else set()
        expected = []
        for number, row in enumerate(rows):
            if not row.keys() & {*select, *needed}:
                continue
            points = broadcast(row, {*select, *needed})
            with np.errstate(all="ignore"):
                holds = where.evaluate(points)[0] if where else slice(None)
            size = len(next(iter(points.values()))[holds])
            columns = {"row": np.full(size, number)}
            for name in select:
                columns[name] = Cell((), points[name][holds]).to_arrow(TYPES[name])
            expected.append(pa.table(columns))
        found = driver.points(["row", *select], where.text if where else "")
        assert all(0 < len(batch) <= 65_536 for batch in found.to_batches())
        assert found.to_pandas().equals(pa.concat_tables(expected).to_pandas()), (
            select,
            where,
        )


def test_warm_argo_profiles(tmp_path, shared_data):
    path = tmp_path / "argo.lance"
    subprocess.run([BUILD / "bin" / "lance-nd", "create", shared_data / "argo", path], check=True)
    table = lance.dataset(path).to_table(["TEMP", "__stats__:TEMP"])
    with Driver(table, tmp_path) as driver:
        warm = driver.rows("nd_any(TEMP > 25)")
        assert len(warm) == 357
        assert driver.rows("nd_max(TEMP) > 25") == warm
        assert set(warm) <= set(driver.rows("nd_any(TEMP > 25)", "stats")) < set(range(len(table)))
