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
        return bool(counts.sum() >= 20 and np.count_nonzero(counts) >= 0.9 * counts.sum())
    start = column[:200]
    start = start[~np.isnan(start)]
    if np.any(start != np.floor(start)) or len(np.unique(start)) < 0.9 * len(start):
        return False
    values = column[~is_missing(column)]
    distinct = len(np.unique(values))
    if len(values) < 20 or distinct < 0.9 * len(values):
        return False
    return named_like_id(name) or float(values.max()) - float(values.min()) < 1.1 * distinct
