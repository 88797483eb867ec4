"""Functions that work on each row alone."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from oddsmith import limits
from oddsmith.arrays import Array
from oddsmith.data import codebooks
from oddsmith.data.columns import Dates, Factor, logical, natural_order
from oddsmith.formula import operators
from oddsmith.formula.context import Call
from oddsmith.formula.syntax import Constant
from oddsmith.formula.values import (
    Matrix,
    MisuseError,
    Value,
    categories,
    constants,
    label_of,
    missing_rows,
    number_list,
    numbers,
    numeric_column,
    truth,
    whole,
)


def _elementwise(operation: Callable[[Array], Array]) -> Callable[..., Value]:
    def apply(call: Call, x: Value) -> Value:
        values = numbers(x)
        return operators.unwrapped(call.checked(np.asarray(operation(values)), values))

    return apply


def _rowwise(operation: Callable[[Array, Array], Array]) -> Callable[..., Value]:
    def apply(call: Call, x: Value, *others: Value) -> Value:
        return operators.unwrapped(functools.reduce(operation, map(numbers, others), numbers(x)))

    return apply


def identity(call: Call, x: Value) -> Value:
    return x


def offset(call: Call, x: Value) -> Value:
    return numeric_column(x)


def log(call: Call, x: Value, base: Value = math.e) -> Value:
    divisor = np.log(number_list(base, "base")[0])
    return _elementwise(lambda values: np.log(values) / divisor)(call, x)


def round_(call: Call, x: Value, digits: Value = 0) -> Value:
    return operators.unwrapped(np.asarray(np.round(numbers(x), whole(digits, "digits", -15, 15))))


def combine(call: Call, *items: Value) -> Value:
    found = [item for value in items for item in constants(value, "Each item of c()")]
    if len(found) > limits.CONSTANTS:
        raise MisuseError(f"A list can hold up to {limits.CONSTANTS:,} values.")
    return found


def seq(call: Call, start: Value, to: Value, by: Value = 1.0) -> Value:
    return operators.steps(*(number_list(x, "Each argument of seq()")[0] for x in (start, to, by)))


def cbind(call: Call, x: Value, *others: Value) -> Value:
    columns = np.stack([numeric_column(column) for column in (x, *others)])
    return Matrix(columns, tuple(child.label for child in call.node.children))


def is_na(call: Call, x: Value) -> Value:
    return logical(missing_rows(x if isinstance(x, Factor | Matrix) else numeric_column(x)))


def na_if(call: Call, x: Value, values: Value) -> Value:
    hit = operators.member(call, x, constants(values, "values"), harmless=True).codes == 1
    if isinstance(x, Factor):
        return _without_rows(call, x, hit)
    return (
        Dates(np.where(hit, np.nan, x.days))
        if isinstance(x, Dates)
        else np.where(hit, np.nan, numbers(x))
    )


def _without_rows(call: Call, x: Factor, rows: Array) -> Array | Factor:
    """Without the codes that put its kind in doubt, a labelled column may prove to be numbers."""
    rest = replace(x, codes=np.where(rows, -1, x.codes))
    if not x.codebook:
        return rest
    if call.learning and x.kind == "labelled":
        found = codebooks.interpreted(call.node.inputs[0], rest)
        call.remember(lambda: not isinstance(found, Factor))
        return found
    return rest.code_numbers() if call.evaluation.learned.get(call.node.key) else rest


def as_numeric(call: Call, x: Value) -> Value:
    """Value labels give their codes, numerals their numbers, and other categories 1, 2, 3."""
    if not isinstance(x, Factor) or x.kind == "logical":
        return operators.unwrapped(numbers(x))
    spelt = x.level_codes()
    are_numerals = all(isinstance(value, float) for value in spelt)
    is_recoded = are_numerals and any(node.is_call("recode") for node in call.node.walk())
    if x.codebook == {} and call.learning and not is_recoded:
        raise MisuseError(
            "A file that was read has these labels, but their codes are in doubt: the column has "
            "a new name or type, or two files disagree. Pass the file's path as the data, or give "
            'each its number, as in as.numeric(recode(x, "low" = "1", "high" = "7")).'
        )
    if x.codebook and all(isinstance(code, float) for code in x.codebook.values()):
        return x.code_numbers()
    if are_numerals:
        return x.lookup(spelt, np.nan)
    if x.kind in ("text", "jumbled"):
        return numbers(x)
    order = call.remember(lambda: list(x.levels))
    return x.with_levels(order).lookup(np.arange(1.0, len(order) + 1), np.nan)


def ifelse(call: Call, test: Value, yes: Value, no: Value) -> Value:
    condition = truth(test)
    if condition.ndim == 0:
        raise MisuseError("The test must depend on a column of the data.")
    if isinstance(yes, Factor) and yes.codebook and isinstance(no, float | np.ndarray | None):
        yes = _without_rows(call, yes, condition != 1)
        if no is None:
            return yes
        yes = numbers(yes)
    elif isinstance(no, Factor) and no.codebook and isinstance(yes, float | np.ndarray | None):
        return ifelse(call, 1 - condition, no, yes)
    if not any(
        isinstance(x, str | Factor) and getattr(x, "kind", "") != "logical" for x in (yes, no)
    ):
        chosen = np.where(condition == 1, numbers(yes), numbers(no))
        chosen[np.isnan(condition)] = np.nan
        truths = all(x is None or isinstance(x, bool | Factor) for x in (yes, no))
        return operators.condition(chosen) if truths else chosen
    first, second = (_as_labels(branch, len(condition)) for branch in (yes, no))
    levels = list(dict.fromkeys(first.levels + second.levels))
    if all(branch.kind == "text" for branch in (first, second)):
        levels.sort(key=natural_order)
    codes = np.where(
        condition == 1, first.with_levels(levels).codes, second.with_levels(levels).codes
    )
    return Factor(
        np.where(np.isnan(condition), -1, codes),
        tuple(levels),
        "text",
        first.problem or second.problem,
    )


def _as_labels(branch: Value, height: int) -> Factor:
    if isinstance(branch, Factor):
        return branch
    if isinstance(branch, np.ndarray | Dates | Matrix | list):
        return categories(branch)
    constant: Constant = branch
    label = label_of(constant)
    levels = () if label is None else (label,)
    return Factor(np.full(height, len(levels) - 1, dtype=np.int8), levels, "text")


def _months(x: Value) -> Array:
    if not isinstance(x, Dates):
        numbers(x)  # Raises the column's own problem, if it has one.
        raise MisuseError("This needs a column of dates.")
    days = np.floor(np.nan_to_num(x.days)).astype("int64").astype("datetime64[D]")
    return np.where(np.isnan(x.days), np.nan, days.astype("datetime64[M]").astype("int64"))


def year(call: Call, x: Value) -> Value:
    return np.asarray(1970 + _months(x) // 12)


def month(call: Call, x: Value) -> Value:
    return np.asarray(_months(x) % 12 + 1)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "I": identity,
    "offset": offset,
    "log": log,
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "sqrt": _elementwise(np.sqrt),
    "exp": _elementwise(np.exp),
    "abs": _elementwise(np.abs),
    "sin": _elementwise(np.sin),
    "cos": _elementwise(np.cos),
    "floor": _elementwise(np.floor),
    "ceiling": _elementwise(np.ceil),
    "round": round_,
    "pmin": _rowwise(np.minimum),
    "pmax": _rowwise(np.maximum),
    "c": combine,
    "seq": seq,
    "cbind": cbind,
    "is.na": is_na,
    "na_if": na_if,
    "as.numeric": as_numeric,
    "ifelse": ifelse,
    "year": year,
    "month": month,
}
