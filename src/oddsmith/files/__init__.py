"""Reading and writing whole files, in each format."""
