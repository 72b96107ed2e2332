"""How a table shows itself at a prompt and in a notebook. Nothing here reads a file."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._table import Table


def listed(names: list[str], most: int) -> str:
    shown = [name if name.isprintable() else repr(name) for name in names[:most]]
    return ", ".join(shown + ["..."] * (len(names) > most))


def _facts(table: Table, most_variables: int) -> dict[str, str]:
    variables = table.variables()
    return {
        "version": f"{table.version}, of {table.timestamp:%Y-%m-%d %H:%M:%S} UTC",
        "rows": str(table.count_rows()),
        "fragments": str(table.num_fragments),
        "values": "raw" if table.is_raw else "CF-decoded",
        "stats": "yes" if table.has_stats else "no",
        "variables": f"({len(variables)}) {listed(variables, most_variables)}",
    }


def as_text(table: Table) -> str:
    lines = [f"  {key + ':':11}{value}" for key, value in _facts(table, 12).items()]
    return "\n".join([f"<lance_nd.Table {table.uri!r}>", *lines])


def as_html(table: Table) -> str:
    left = ' style="text-align:left"'
    rows = "".join(
        f"<tr><th{left}>{key}</th><td{left}>{escape(value)}</td></tr>"
        for key, value in _facts(table, 200).items()
    )
    title = f"<strong>lance_nd.Table</strong> <code>{escape(listed([table.uri], 1))}</code>"
    return f"<div>{title}<table>{rows}</table></div>"
