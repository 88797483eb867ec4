"""Intervals, tests and predictions from a fitted model."""
