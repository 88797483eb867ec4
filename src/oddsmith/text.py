"""Numbers and lists as words, and users' text made harmless for each place it is shown."""

import math
import re
import textwrap
from collections.abc import Iterable
from typing import Any

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"([\\`*_\[\]<>|$~&#])")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
    }
)
# A spreadsheet runs a cell that starts with one of these signs. In CSV it gets a leading quote, and
# so does one that has such a quote already, so that a reader can always drop just one.
FORMULA_START = r"^'*\s*[=+\-@]"
QUOTED_FORMULA = r"^'('*\s*[=+\-@])"
# Signs alone, a signed number, or signed words such as -ve, can call nothing and name no cell.
INERT = r"^\s*(?:[=+\-@/]+|[+\-][$£€¥]?[\d.,]+(?:[eE][+\-]?\d+)?\s?%?|[+\-@][ \d.,]*[A-Za-z ]*)\s*$"


def number(value: float, digits: int = 4) -> str:
    """`value` to `digits` significant figures, in plain notation where that is readable."""
    if math.isnan(value):
        return "NA"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if value == 0:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    if not -5 < exponent < 9:
        return scientific
    return f"{value:.{max(digits - 1 - exponent, 0)}f}"


def short(value: float, digits: int = 4) -> str:
    """As `number`, without trailing zeros: for data values in labels and sentences."""
    return re.sub(r"\.0*(?=e|$)|(\.\d*[1-9])0+(?=e|$)", r"\1", number(value, digits))


def effect(value: float, null: float = 1.0) -> str:
    """A ratio to two decimals, or with as many digits as tell it from no effect."""
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if null and 0.095 <= value < 10:
        gap = abs(value - null)
        return f"{value:.{2 if gap < 1e-12 else max(2, -math.floor(math.log10(gap)))}f}"
    if abs(value) >= 1e6:
        return f"{value:.1e}"
    return number(value, 2 if null and value < 1 else 3)


def p_value(value: float) -> str:
    if value < 2e-16:
        return "<2e-16"
    return f"{value:.1e}" if value < 1e-4 else number(value, 3 if value >= 0.01 else 2)


def p_phrase(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {number(value, 2)}"


def percent(share: float) -> str:
    return f"{100 * share:.1f}%" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


def counted(count: Any, noun: str, plural: str | None = None) -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Items joined as in a sentence, with a count in place of those past `most`."""
    given = list(items)
    words = [str(item) for item in given[:most]]
    if len(given) > most:
        words.append(f"{len(given) - most:,} more")
    return "".join(words) if len(words) < 2 else f"{', '.join(words[:-1])} {last} {words[-1]}"


def named_rows(numbers: Iterable[object]) -> str:
    distinct = list(dict.fromkeys(numbers))
    return f"{'row' if len(distinct) == 1 else 'rows'} {listing(distinct, 6)}"


def printable(text: str) -> str:
    """`text` with control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def wrapped(text: str, bullet: str = "") -> str:
    return textwrap.fill(
        printable(text),
        96,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
        break_long_words=False,
    )


def for_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\1", printable(text))


def for_latex(text: str) -> str:
    return printable(text).translate(_LATEX)


def for_spreadsheet(text: str) -> str:
    runs = re.match(FORMULA_START, text) and not re.match(INERT, text)
    return "'" + text if runs else text
