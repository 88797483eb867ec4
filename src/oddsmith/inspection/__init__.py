"""Looking at data before any model is fitted."""
