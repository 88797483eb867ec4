"""Maximising likelihoods. Solvers know coefficients and rows, but no names."""
