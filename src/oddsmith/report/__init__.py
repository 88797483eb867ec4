"""One document of blocks, and the renderers that show it. No statistic is computed here."""
