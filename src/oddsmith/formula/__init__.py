"""One expression language for formulas, derived variables and row filters."""
