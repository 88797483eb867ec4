"""Recognising columns that name the rows and measure nothing."""

import re

import numpy as np

from oddsmith.data.columns import Column, Factor, is_missing

_ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|identifier|uuid|mrn|rownames?|index|serial|seqn)([^a-z]|$))"
    r"|[a-z]I[Dd]$"
    r"|(?i:^(patient|pat|subject|subj|person|participant|customer|user|record|case|study|row|obs)"
    r"[ _.]?(id|no|nr|num|number)?$)|(?i:^unnamed)"
)


def named_like_id(name: str) -> bool:
    return bool(_ID_NAME.search(name)) and not re.search(r"(?i)[a-z].index$", name)


def is_identifier(name: str, column: Column) -> bool:
    """Nearly all distinct, and text, consecutive integers or named like an ID."""
    if len(column) < 20 or not isinstance(column, Factor | np.ndarray):
        return False
    if isinstance(column, Factor):
        if len(column.levels) < 18:
            return False
        counts = column.counts()
        return looks_like_id(name, counts.sum(), int(np.count_nonzero(counts)), None)
    start = column[:200]
    start = start[~np.isnan(start)]
    if np.any(start != np.floor(start)) or len(np.unique(start)) < 0.9 * len(start):
        return False
    values = column[~is_missing(column)]
    if not len(values) or np.any(values != np.floor(values)):
        return False
    span = float(values.max()) - float(values.min())
    return looks_like_id(name, len(values), len(np.unique(values)), span)


def looks_like_id(name: str, present: float, distinct: float, span: float | None) -> bool:
    """`span` is the range of whole numbers, or None for text."""
    if present < 20 or distinct < 0.9 * present:
        return False
    return span is None or named_like_id(name) or span < 1.1 * distinct
