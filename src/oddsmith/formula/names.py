"""What a name in an expression refers to: a column, a derived variable or a constant."""

import math
import re

from oddsmith.data.frame import Frame
from oddsmith.errors import nearest_hint
from oddsmith.formula.syntax import Constant, Node, Span, quoted_name

# Unlike TRUE and NA, these give way to a column of the same name.
_ALIASES: dict[str, Constant] = {
    "T": True,
    "F": False,
    "True": True,
    "False": False,
    "true": True,
    "false": False,
    "pi": math.pi,
}


class Names:
    def __init__(self, frame: Frame) -> None:
        self.frame = frame
        self.derived: dict[str, Node] = {}

    def resolve(self, name: str, span: Span) -> Node:
        if name in self.derived:
            definition = self.derived[name]
            return Node(
                "derived",
                quoted_name(name),
                span,
                name,
                children=(definition,),
                inputs=definition.inputs,
                derived=(name,),
                depth=definition.depth + 1,
            )
        header = self.frame.find(name)
        if name in _ALIASES and header != name:
            return Node("constant", name, span, value=_ALIASES[name])
        if header is None:
            raise span.error(self._absence(name, span))
        if header in self.derived:
            return self.resolve(header, span)
        return Node("column", quoted_name(header), span, header.strip(), inputs=(header,))

    def backtick_hint(self, span: Span) -> str:
        """Advice for when the spot lies in a column's name that was typed without backticks."""
        for header in sorted(self.frame.names, key=len, reverse=True):
            if header and quoted_name(header) != header:
                for found in re.finditer(re.escape(header), span.source, re.I):
                    if found.start() <= span.start < found.end():
                        return f" Put that column's name in backticks: {quoted_name(header)}."
        return ""

    def _absence(self, name: str, span: Span) -> str:
        hint = self.backtick_hint(span)
        if not hint and re.search(r"[=!]=\s*$", span.source[: span.start]):
            hint = f' If it is a value, put it in quotes: "{name}".'
        hint = hint or nearest_hint(name, [*self.frame.names, *self.derived])
        return f"The data have no column {name!r}.{hint}" if hint else self.frame.absence(name)
