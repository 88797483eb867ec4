"""The sign, such as % or $, that a column's numbers were written with."""

from collections.abc import Sequence


def sign_of(labels: Sequence[str]) -> str:
    """Of text that has been read as numbers, which therefore all have one sign or none."""
    import polars as pl

    from oddsmith.data.numerals import unit_sign

    return unit_sign(pl.Series(labels, dtype=pl.String)) or ""


def unit_note(name: str, sign: str) -> str:
    return f"{name} is in {sign}: 12 stands for a cell that reads 12 {sign}."
