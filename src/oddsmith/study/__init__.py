"""The analysis plan, and running it."""
