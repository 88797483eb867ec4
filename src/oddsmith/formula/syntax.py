"""The syntax tree of an expression."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from rich.cells import cell_len

from oddsmith.errors import FormulaError
from oddsmith.text import printable

Constant = float | str | bool | None
CONSTANTS: dict[str, Constant] = {
    "TRUE": True,
    "FALSE": False,
    "NA": None,
    "NULL": None,
    "Inf": float("inf"),
}
NAME = r"(?:[^\W\d]|\.(?![0-9]))(?:[\w.]|[\u0300-\u036f\u0900-\u0dff\u0e31-\u0e4e°])*"


class Span(NamedTuple):
    source: str
    start: int
    end: int

    def error(self, message: str) -> FormulaError:
        """`message` over the expression, with carets under this span."""
        flat = re.sub(r"\s", " ", self.source)
        first, end = max(self.start - 50, 0), min(self.end, self.start + 60)
        before = ("..." if first else "") + printable(flat[first : self.start])
        inside = printable(flat[self.start : end])
        after = printable(flat[end : end + 30]) + ("..." if end + 30 < len(flat) else "")
        carets = " " * cell_len(before) + "^" * max(cell_len(inside), 1)
        return FormulaError(f"{message}\n    {before}{inside}{after}\n    {carets}")


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    """One piece of an expression.

    A column or derived variable has its `name`, and the latter its definition as the only child.
    A call has a tag for each argument, empty if it is positional. A chain such as a + b - c has
    its operators as tags. `text` is the piece as R would print it.
    """

    kind: Literal["constant", "column", "derived", "dot", "call", "unary", "chain", "group"]
    text: str
    span: Span = field(repr=False)
    name: str = ""
    value: Constant = None
    children: tuple["Node", ...] = field(default=(), repr=False)
    tags: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()  # The data's columns that this depends on.
    derived: tuple[str, ...] = ()
    depth: int = 0

    @property
    def label(self) -> str:
        """The name in results, where a column needs no backticks."""
        return self.name if self.kind in ("column", "derived") else self.text

    @property
    def key(self) -> str:
        """Like `text`, but tells a derived variable from a column of the same name."""
        return f"{self.text} | {', '.join(self.derived)}" if self.derived else self.text

    def is_call(self, *functions: str) -> bool:
        return self.kind == "call" and self.name in functions

    def walk(self) -> list["Node"]:
        """This node and each distinct one below it, through derived variables too."""
        found, waiting = {}, [self]
        while waiting:
            node = waiting.pop()
            if id(node) not in found:
                found[id(node)] = node
                waiting.extend(node.children)
        return list(found.values())


def quoted_name(name: str) -> str:
    """`name` as it must be typed in a formula."""
    if re.fullmatch(NAME, name) and name not in CONSTANTS and name != ".":
        return name
    return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"


def quoted_text(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
