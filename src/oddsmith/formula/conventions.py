"""How a model's own data wrote each column, and reading new data in the same way."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from oddsmith.arrays import Array
from oddsmith.data import codebooks
from oddsmith.data.columns import (
    FEW,
    Codebook,
    Column,
    Factor,
    as_factor,
    code_label,
    label_of_code,
    same_meaning,
)
from oddsmith.data.frame import Frame
from oddsmith.data.given_units import LikelySign
from oddsmith.errors import DataError

CONVENTIONS = "conventions"  # Their key among all that a model has learned.


class Convention(TypedDict, total=False):
    unit: str | None  # The sign that its numbers had; None if that is not known.
    under_one: bool  # Whether percentages that small are all that it had.
    fractions: bool  # Whether 12% is 0.12, as the first format's workbooks were read.
    labels: list[tuple[str, float | str]]  # Value labels with their codes.
    missing: list[str]  # The labels that stand for no value.
    rare: list[str]  # The labels that may be about single people.
    numeric: bool  # Whether the labelled column held numbers.


_LONGEST_CODEBOOK = 30  # A longer one may be a list of names, whether or not these rows use them.


def conventions_of(frame: Frame, names: Iterable[str]) -> dict[str, Convention]:
    """For those of `names` that have a unit or value labels."""
    found: dict[str, Convention] = {}
    for name in filter(frame.__contains__, names):
        if codebook := frame.codebooks.get(name):
            found[name] = _labelled(frame, name, codebook)
        elif (sign := frame.units.get(name)) and isinstance(column := frame[name], np.ndarray):
            found[name] = {
                "unit": str(sign),
                "under_one": bool(len(column)) and not (abs(column) > 1).any(),
            }
    return found


def _labelled(frame: Frame, name: str, codebook: Codebook) -> Convention:
    column, missing = frame[name], codebooks.missing_labels(codebook, frame.options.missing or ())
    labels = list(codebook.items())
    if not isinstance(column, Factor):
        answers = {label: code for label, code in labels if label not in missing}
        whole = np.asarray(column, dtype=float)
        used = np.isin([code for _, code in labels], whole)
        points = codebooks.measuring_labels(answers, whole)
        missing = [x for x, seen in zip(codebook, used, strict=True) if not (seen or x in points)]
        return {"labels": labels, "missing": missing, "numeric": True}
    every = as_factor(frame.root[name])
    counts = dict(zip(every.levels, every.counts().tolist(), strict=True))
    unused = FEW * (len(labels) <= _LONGEST_CODEBOOK)
    rare = [x for x in codebook if x not in missing and (counts.get(x) or unused) < FEW]
    return {"labels": labels, "missing": missing, "rare": rare}


def convention_of(learned: Mapping[str, Any], name: str) -> Convention:
    found: Convention = learned.get(CONVENTIONS, {}).get(name, {})
    return found


def codebook_of(learned: Mapping[str, Any], name: str) -> Codebook | None:
    return dict(convention_of(learned, name).get("labels", ())) or None


def as_trained(learned: Mapping[str, Any], name: str, frame: Frame) -> Column:
    """A column of new data, whose codes, labels and unit must mean what the model's did."""
    column, convention = frame[name], convention_of(learned, name)
    if "labels" in convention:
        return _decoded(name, column, convention)
    if isinstance(column, np.ndarray):
        sign = frame.units.get(frame.header(name), "")
        if sign == "%" and convention.get("fractions"):
            return column / 100
        _check_unit(name, convention, sign, column)
    return column


def read_as_trained(learned: Mapping[str, Any], names: Iterable[str], frame: Frame) -> Frame:
    """`frame`, with `as_trained` in place of each of its columns `names`."""
    trained = {frame.find(name): name for name in learned.get(CONVENTIONS, ())}
    for header in names:
        column = as_trained(learned, trained.get(header, header), frame)
        if column is not frame[header]:
            frame = frame.with_column(header, column)
    return frame


def _decoded(name: str, column: Column, convention: Convention) -> Column:
    codebook = dict(convention["labels"])
    if isinstance(column, Factor) and column.kind == "logical":
        words = {label.upper() for label in codebook}
        column = column if words & {*column.levels} else column.lookup([0.0, 1.0], np.nan)
    if convention.get("numeric") and isinstance(column, np.ndarray):
        absent = np.isin(column, [codebook[label] for label in convention["missing"]])
        return np.where(absent, np.nan, column)
    factor = as_factor(column)
    labels = _meant(factor, codebook)
    levels = [label for label in dict.fromkeys(labels) if label not in convention["missing"]]
    factor = Factor(factor.relabelled(labels, levels).codes, tuple(levels), "declared")
    factor = replace(factor, codebook=codebook)
    if not convention.get("numeric"):
        return factor
    for level in factor.observed():
        if level not in codebook and isinstance(same_meaning(level), str):
            raise DataError(f"The model needs a number in {name!r}, but the data hold {level!r}.")
    return factor.code_numbers()


def _meant(factor: Factor, codebook: Codebook) -> list[str]:
    """The model's label for each level. Labels are trusted over codes, which files may change."""
    own = factor.codebook or {}
    by_code = [label_of_code(level, codebook) for level in factor.levels]
    by_case = {label.casefold(): label for label in codebook}
    # A numeral may be both a label and another label's code. The rest of the column tells which.
    pairs = list(zip(factor.levels, by_code, strict=True))
    holds_labels = not own and any(level in codebook and not coded for level, coded in pairs)

    def meant(level: str, coded: str | None) -> str:
        if level not in own and coded and not (holds_labels and level in codebook):
            return coded
        if level in codebook:
            return level
        if level in own and own[level] not in codebook.values():
            return by_case.get(level.casefold(), code_label(own[level]))
        return by_case.get(level.casefold(), level)

    return [meant(*pair) for pair in pairs]


def _check_unit(name: str, convention: Convention, sign: str, values: Array) -> None:
    trained = convention.get("unit", "")
    if trained is None or sign == trained:
        return
    if trained and sign:
        raise DataError(
            f"The model was fitted with {name} in {trained}, but these data have it in {sign}. "
            f"Convert it to {trained}."
        )
    if sign == "%" and not isinstance(sign, LikelySign):
        raise DataError(
            f"These data have {name} in %, but the model was fitted on plain numbers, so 12% could "
            "be 12 or 0.12. Give it as plain numbers on the model's scale, or fit the model again "
            "on percentages."
        )
    if trained == "%" and not convention["under_one"] and _look_like_fractions(values):
        raise DataError(
            f"The model was fitted with {name} in %, where 12 stands for 12%, but these data have "
            "no sign and no value above 1. If they are fractions, multiply them by 100; if they "
            "are percentages, write them with the sign, as in '0.5%'."
        )


def _look_like_fractions(values: Array) -> bool:
    sizes = np.abs(values)
    return not (sizes > 1).any() and bool(((sizes > 0) & (sizes < 1)).any())
