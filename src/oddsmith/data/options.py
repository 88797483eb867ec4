"""How a file and its cells are to be read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from oddsmith.errors import OptionError, check_choice, check_whole

# What spreadsheets, and SPSS's exports to them, write for a value that could not be worked out.
MISSING_AMONG_WORDS = (
    "#N/A",
    "#NULL!",
    "#DIV/0!",
    "#VALUE!",
    "#REF!",
    "#NAME?",
    "#NUM!",
    "#SPILL!",
    "#CALC!",
)
# Words that stand for a missing number, in lower case. A dash is not one: ledgers use it for zero.
MISSING_NUMBER_WORDS = frozenset(
    {"na", "n/a", "n.a.", "n.a", "nan", ".", "null", "?", "<na>", "\\n", "nat"}
    | {word.lower() for word in MISSING_AMONG_WORDS}
)


class Caution(str):
    """A note on something guessed or passed over, which could change the data."""


@dataclass(frozen=True)
class ReadOptions:
    """Settles what a file leaves open. None means that it is worked out from the file."""

    missing: tuple[str, ...] | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None  # 0 if there is no header.
    skip_rows: tuple[int, ...] | None = None
    rename_duplicates: bool = False
    date_order: str | None = None
    row_names: bool | None = None
    stream: bool | None = None  # Whether to work in batches; by default, if the data are large.

    def __post_init__(self) -> None:
        if self.missing is not None:
            words = tuple(str(word).strip() for word in _several(self.missing))
            object.__setattr__(self, "missing", words)
        if self.skip_rows is not None:
            rows = tuple(_several(self.skip_rows))
            if not all(isinstance(row, int) and row for row in rows):
                raise OptionError(
                    "skip_rows takes row numbers: 1 is the first row under the header, "
                    "and -1 is the last."
                )
            object.__setattr__(self, "skip_rows", rows)
        if self.separator is not None:
            mark = {"tab": "\t", "\\t": "\t", "space": " "}.get(self.separator, self.separator)
            if len(str(mark).encode()) != 1 or mark in '"\r\n':
                raise OptionError("separator must be one character, 'tab' or 'space'.")
            object.__setattr__(self, "separator", mark)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.date_order is not None:
            check_choice("date_order", self.date_order, ("dmy", "mdy"))
        for name, value in (("row_names", self.row_names), ("stream", self.stream)):
            if not isinstance(value, bool | None):
                raise OptionError(f"{name} must be true or false, not {value!r}.")
        if self.header_row is not None:
            check_whole("header_row", self.header_row, 0)

    def following(self, trained: "ReadOptions") -> "ReadOptions":
        """For new data, which mean what a model's own data meant. The layout is the file's own."""
        return replace(
            self,
            missing=trained.missing if self.missing is None else self.missing,
            date_order=self.date_order or trained.date_order,
        )


def _several(value: Any) -> Iterable[Any]:
    return value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
