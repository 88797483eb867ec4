"""Sizes past which a request is refused before any memory is spent on it."""

FORMULA_LENGTH = 100_000
NESTING = 100
TERMS = 5_000
COLUMNS = 5_000
CONSTANTS = 100_000  # values in a range such as 1:10
BINS = 1_000
