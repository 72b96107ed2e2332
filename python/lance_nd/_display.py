"""How a table shows itself at a prompt and in a notebook. Nothing here reads a file."""

from html import escape


def listed(names: list[str], most: int) -> str:
    shown = [name if name.isprintable() else repr(name) for name in names[:most]]
    return ", ".join(shown + ["..."] * (len(names) > most))


def as_text(uri: str, facts: dict[str, str]) -> str:
    lines = [f"  {key + ':':11}{value}" for key, value in facts.items()]
    return "\n".join([f"<lance_nd.Table {uri!r}>", *lines])


def as_html(uri: str, facts: dict[str, str]) -> str:
    left = ' style="text-align:left"'
    rows = "".join(
        f"<tr><th{left}>{key}</th><td{left}>{escape(value)}</td></tr>"
        for key, value in facts.items()
    )
    title = f"<strong>lance_nd.Table</strong> <code>{escape(listed([uri], 1))}</code>"
    return f"<div>{title}<table>{rows}</table></div>"
