"""Generalised linear models: one linear predictor, and a coefficient for each column."""
