"""The library exports what its public headers declare, and lets no exception out."""

import re
import subprocess

from programs import BIN, ROOT

COMMENT = re.compile(r"//.*")
CLASS = re.compile(r"^(?:class|struct) (\w+)[^;{]*\{$(.*?)^\};", re.DOTALL | re.MULTILINE)
# A declaration without a body, whose arguments may have `{}` for their defaults.
DECLARATION = r"^{indent}(?! |using|return)([^(;=\n]*?)(operator=|~?\w+)\((?:[^;{{]|\{{\}})*;"


def declared():
    """The return type of each function."""
    found = {}
    for header in (ROOT / "include" / "lance_nd").glob("*.h"):
        text = COMMENT.sub("", header.read_text())
        scopes = [
            (f"{name}::", "  ", body.partition(" private:")[0])
            for name, body in CLASS.findall(text)
        ]
        for prefix, indent, body in [*scopes, ("", "", CLASS.sub("", text))]:
            for result, name in re.findall(DECLARATION.format(indent=indent), body, re.MULTILINE):
                if "std::function" not in result:
                    found[prefix + name] = result
    return found


def test_the_library_exports_exactly_what_the_headers_declare():
    command = ["nm", "--dynamic", "--demangle", "--defined-only", "--format=just-symbols"]
    symbols = subprocess.check_output([*command, BIN.parent / "lib/liblance_nd.so"], text=True)
    names = {re.split(r"[(\[]", symbol)[0] for symbol in symbols.splitlines()}
    assert names == {f"lance_nd::{name}" for name in declared()}


def test_whatever_returns_a_status_catches_exceptions():
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.cc"))
    fallible = {name for name, result in declared().items() if re.search("Status|Result<", result)}
    assert {"Delete", "Scanner::Next"} <= fallible
    definition = r"^(?:Status|Result<.*>) {}\((?:[^;{{]|\{{\}})*\{{"
    for name in fallible - {"MakeError"}:
        heads = re.findall(definition.format(name), source, re.MULTILINE)
        assert any(head.endswith(" try {") for head in heads), name
