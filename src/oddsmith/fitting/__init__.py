"""From prepared rows to a model: its estimates, its statistics and what to tell the user."""
