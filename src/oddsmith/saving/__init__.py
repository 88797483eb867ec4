"""Models as versioned JSON. A file holds no rows of data, and loading one runs no code."""
