"""What an expression can evaluate to, and conversions between those kinds."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data.columns import (
    EVENT_WORDS,
    NON_EVENT_WORDS,
    Column,
    Dates,
    Factor,
    as_factor,
    is_missing,
    number_label,
)
from oddsmith.errors import DataError
from oddsmith.formula.syntax import Constant
from oddsmith.text import listing


@dataclass(frozen=True)
class Matrix:
    """Several numeric columns that act as one variable. Each is a row of `values`."""

    values: Array
    parts: tuple[str, ...]

    @classmethod
    def numbered(cls, values: Array) -> "Matrix":
        return cls(values, tuple(str(i + 1) for i in range(len(values))))

    def __getitem__(self, rows: Array | slice) -> "Matrix":
        return Matrix(self.values[:, rows], self.parts)


Value = Column | Matrix | Constant | list[Constant]


class MisuseError(Exception):
    """A function or operator was given the wrong thing. The evaluator adds where."""


def missing_rows(value: Column | Matrix) -> Array:
    if isinstance(value, Matrix):
        return np.asarray(np.isnan(value.values).any(axis=0))
    return is_missing(value)


def numbers(value: Value) -> Array:
    """Floats, with NaN for missing: one for each row, or a single one for a constant."""
    if isinstance(value, np.ndarray):
        return value.astype(float, copy=False)
    if isinstance(value, Dates):
        return value.days
    if isinstance(value, Factor):
        if value.problem:
            raise DataError(value.problem)
        if value.codebook and all(isinstance(code, float) for code in value.codebook.values()):
            return value.code_numbers()
        if value.kind == "logical" or not value.levels:
            return value.lookup([0.0, 1.0], np.nan)
        raise MisuseError(
            f"This needs numbers, but was given categories ({listing(value.levels, 3)})."
        )
    if isinstance(value, str | list | Matrix):
        kind = {str: "text", list: "a list", Matrix: "several columns"}[type(value)]
        raise MisuseError(f"This needs numbers, but was given {kind}.")
    return np.array(np.nan if value is None else float(value))


def numeric_column(value: Value) -> Array:
    found = numbers(value)
    if found.ndim != 1:
        raise MisuseError("This needs a column of the data, but was given a constant.")
    return found


def categories(value: Value) -> Factor:
    """The user has asked for categories, so doubts about the column no longer apply."""
    if not isinstance(value, np.ndarray | Factor | Dates):
        raise MisuseError("This needs one column of the data.")
    factor = as_factor(value)
    kind = "declared" if factor.kind == "labelled" else factor.kind
    return Factor(factor.codes, factor.levels, kind, codebook=factor.codebook)


def truth(value: Value) -> Array:
    """1, 0 or NaN for true, false or unknown."""
    if isinstance(value, Factor) and not value.problem:
        words = [level.casefold() for level in value.levels]
        if set(words) <= EVENT_WORDS | NON_EVENT_WORDS:
            return value.lookup([float(word in EVENT_WORDS) for word in words], np.nan)
        if not (value.codebook and set(value.level_codes()) <= {0, 1}):
            raise MisuseError(f'This needs a condition, such as x == "{value.levels[0]}".')
    found = numbers(value)
    return np.where(np.isnan(found), np.nan, found != 0)


def constants(value: Value, what: str) -> list[Constant]:
    if isinstance(value, np.ndarray | Factor | Dates | Matrix):
        raise MisuseError(f"{what} must be given as values, such as c(1, 2), not as a column.")
    return value if isinstance(value, list) else [value]


def number_list(value: Value, what: str) -> list[float]:
    items = constants(value, what)
    found = [item for item in items if isinstance(item, float) and not np.isnan(item)]
    if len(found) != len(items) or not found:
        raise MisuseError(f"{what} must be numbers.")
    return found


def whole(value: Any, what: str, least: int, most: int) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or value not in range(least, most + 1)
    ):
        raise MisuseError(f"{what} must be a whole number from {least} to {most:,}.")
    return int(value)


def flag(value: Value, what: str) -> bool:
    if not isinstance(value, bool):
        raise MisuseError(f"{what} must be TRUE or FALSE.")
    return value


def label_of(value: Constant) -> str | None:
    if isinstance(value, bool):
        return "TRUE" if value else "FALSE"
    return number_label(value) if isinstance(value, float) else value
