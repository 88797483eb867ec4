"""From terms to columns, and the rows of those columns that solvers work on."""
