"""From terms to columns, and the one pass over rows that every solver uses."""
