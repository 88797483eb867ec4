"""Checks of a fitted model. Each gives numbers and a plain verdict; plots live elsewhere."""
