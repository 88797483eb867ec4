"""Text to syntax tree, with R's precedence. Nothing here runs the text as code."""

import contextlib
import functools
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from oddsmith import limits
from oddsmith.data.columns import number_label
from oddsmith.data.frame import Frame
from oddsmith.errors import FormulaError, LimitError, OptionError
from oddsmith.formula.names import Names
from oddsmith.formula.syntax import CONSTANTS, NAME, Node, Span, quoted_name, quoted_text

_TOKEN = re.compile(
    rf"""\s*(?:
      (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)
    | (?P<name>(?:\w+::)?{NAME})
    | (?P<backticked>`(?:[^`\\]|\\.)*`)
    | (?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|“[^”]*”|‘[^’]*’)
    | (?P<operator>%in%|%/%|%%|\*\*|&&|\|\||[<>=!]=|[-+*/:^~()<>=!&|,−])
    | (?P<other>\S)
    )""",
    re.VERBOSE | re.DOTALL,
)
_SYNONYMS = {"**": "^", "&&": "&", "||": "|", "−": "-"}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_LEVELS = [
    ("|",),
    ("&",),
    (),
    COMPARISONS,
    ("+", "-"),
    ("*", "/"),
    ("%in%", "%%", "%/%"),
    (":",),
    (),
    ("^",),
]
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_PREFIX_BINDING = {"!": 2, "-": 8, "+": 8}
_UNSPACED = ("/", "^", ":", "%%", "%/%")
_ADVICE = {
    "=": "Write == to compare, and ~ between the outcome and the predictors.",
    "and": "Write & for 'and'.",
    "or": "Write | for 'or'.",
    "in": "Write x %in% c(...) for 'in'.",
    "$": "Use the column's name alone, without the name of the data.",
    "[": "Write a list as c(...).",
    "~": "A formula has one ~, and other expressions have none.",
    ")": "This ) closes nothing.",
} | dict.fromkeys("\"'`", "This quotation mark is never closed.")


class _Token(NamedTuple):
    kind: str
    text: str
    span: Span


def parse_expression(source: str, names: Names) -> Node:
    parser = _Parser(source, names)
    node = parser.expression()
    parser.expect("")
    return node


def parse_variable(source: str, names: Names) -> Node:
    """An expression, or a column's name, which here needs no backticks."""
    known = isinstance(source, str) and (source in names.derived or names.frame.find(source))
    return parse_expression(quoted_name(source) if known else source, names)


def parse_formula(source: str, names: Names) -> tuple[Node, Node]:
    """The two sides of `outcome ~ predictors`."""
    if (
        names.derived
        or not isinstance(source, str)
        or len(source) > 2_000
        or len(names.frame.names) > 500
    ):
        return _sides(source, names)
    return _remembered_sides(source, tuple(names.frame.names))


@functools.lru_cache(32)
def _remembered_sides(source: str, headers: tuple[str, ...]) -> tuple[Node, Node]:
    """A loop over groups or simulations fits one formula again and again."""
    return _sides(source, Names(Frame.header_only(headers)))


def _sides(source: str, names: Names) -> tuple[Node, Node]:
    parser = _Parser(source, names)
    if "~" not in source or parser.at("~"):
        raise parser.peek().span.error(
            "A formula needs an outcome, a ~ and predictors, as in: died ~ age + sex"
        )
    outcome = parser.expression()
    parser.expect("~")
    predictors = parser.expression()
    parser.expect("")
    return outcome, predictors


def names_for(frame: Frame, derive: Mapping[str, str], skip_absent: bool = False) -> Names:
    """The frame's columns and the derived variables, each of which may use those before it.

    `skip_absent` suits new data, which need not have the columns of a variable that is not used.
    """
    names = Names(frame)
    for name, source in derive.items():
        with contextlib.suppress(*[FormulaError] * skip_absent):
            names.derived[name] = parse_expression(source, names)
    return names


class _Parser:
    def __init__(self, source: str, names: Names) -> None:
        if not isinstance(source, str):
            raise OptionError(
                f"A formula or expression must be text, not {type(source).__name__}. "
                'The formula comes first: fit("died ~ age", data).'
            )
        if len(source) > limits.FORMULA_LENGTH:
            raise LimitError(
                f"The formula has {len(source):,} characters; the limit is "
                f"{limits.FORMULA_LENGTH:,}. A dot stands for all other columns: y ~ ."
            )
        self._names = names
        self._tokens = []
        for match in _TOKEN.finditer(source.rstrip()):
            kind = str(match.lastgroup)
            text = _SYNONYMS.get(match[kind], match[kind])
            self._tokens.append(_Token(kind, text, Span(source, *match.span(kind))))
        end = len(source.rstrip())
        self._tokens += [_Token("end", "", Span(source, end, end))] * 2
        self._position = 0
        self._nesting = 0

    def peek(self, ahead: int = 0) -> _Token:
        return self._tokens[self._position + ahead]

    def at(self, text: str) -> bool:
        return self._tokens[self._position].text == text

    def advance(self) -> _Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def expect(self, text: str, opened: Span | None = None) -> _Token:
        if self.at(text):
            return self.advance()
        if opened and self.at(""):
            raise opened.error("This ( is never closed.")
        raise self._unexpected("An operator such as + is missing here.")

    def expression(self, least: int = 0) -> Node:
        """The longest expression whose operators bind at least as tightly as level `least`."""
        self._nesting += 1
        _check_depth(self._nesting)
        node = self._operand()
        while (level := _BINDING.get(self.peek().text, -1)) >= least:
            operands = [node]
            operators: list[str] = []
            while _BINDING.get(self.peek().text) == level:
                if operators and operators[0] in COMPARISONS:
                    raise self.peek().span.error("Join two comparisons with &: x > 1 & x < 5.")
                operators.append(self.advance().text)
                operands.append(self.expression(level if operators[0] == "^" else level + 1))
            text = node.text + "".join(
                (operator if operator in _UNSPACED else f" {operator} ") + operand.text
                for operator, operand in zip(operators, operands[1:], strict=True)
            )
            node = self._branch("chain", text, node.span, operands, tags=tuple(operators))
        self._nesting -= 1
        return node

    def _operand(self) -> Node:
        kind, text, span = self.peek()
        if kind in ("other", "end") or (kind == "operator" and text not in "(!-+"):
            raise self._unexpected("A name or a value is missing here.")
        self.advance()
        if text in _PREFIX_BINDING:
            inner = self.expression(_PREFIX_BINDING[text])
            return self._branch("unary", text + inner.text, span, [inner], name=text)
        if text == "(":
            inner = self.expression()
            self.expect(")", span)
            return self._branch("group", f"({inner.text})", span, [inner])
        if kind == "number":
            value = float(text.rstrip("L"))
            printed = number_label(value) if math.isfinite(value) else "Inf"
            return Node("constant", printed if float(printed) == value else text, span, value=value)
        if kind == "string":
            return Node("constant", quoted_text(_unquoted(text)), span, value=_unquoted(text))
        if kind == "backticked":
            return self._names.resolve(_unquoted(text), span)
        if self.at("(") and not self._names.backtick_hint(self.peek().span):
            return self._call(text, span)
        if text in CONSTANTS:
            return Node("constant", text, span, value=CONSTANTS[text])
        return Node("dot", ".", span) if text == "." else self._names.resolve(text, span)

    def _call(self, function: str, span: Span) -> Node:
        opened = self.advance().span
        arguments, tags, printed = [], [], []
        while not self.at(")") and not self.at(""):
            tag = ""
            if self.peek(1).text == "=" and self.peek().kind not in ("operator", "other"):
                kind, tag, _ = self.advance()
                tag = _unquoted(tag) if kind in ("string", "backticked") else tag
                self.advance()
            arguments.append(self.expression())
            tags.append(tag)
            printed.append((f"{quoted_name(tag)} = " if tag else "") + arguments[-1].text)
            if not self.at(","):
                break
            self.advance()
        self.expect(")", opened)
        text = f"{function}({', '.join(printed)})"
        name = function.rpartition("::")[2]
        return self._branch("call", text, span, arguments, name=name, tags=tuple(tags))

    def _branch(self, kind: Any, text: str, first: Span, children: list[Node], **more: Any) -> Node:
        depth = 1 + max((child.depth for child in children), default=0)
        _check_depth(depth)
        return Node(
            kind,
            text,
            first._replace(end=self.peek(-1).span.end),
            children=tuple(children),
            inputs=tuple(dict.fromkeys(name for child in children for name in child.inputs)),
            derived=tuple(dict.fromkeys(name for child in children for name in child.derived)),
            depth=depth,
            **more,
        )

    def _unexpected(self, usual: str) -> FormulaError:
        kind, text, span = self.peek()
        message = f"{text!r} has no meaning in a formula." if kind == "other" else usual
        if text != ")" or "operator" in usual:
            message = _ADVICE.get(text, message)
        return span.error(message + self._names.backtick_hint(span))


def _check_depth(depth: int) -> None:
    if depth > limits.NESTING:
        raise LimitError(f"The expression is nested more than {limits.NESTING} deep. Simplify it.")


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1], flags=re.DOTALL)
