"""Excel and OpenDocument workbooks, read as their CSV exports would be."""
