"""Searching for a model among the terms of a formula."""
