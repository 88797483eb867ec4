"""Frames and files, turned into typed columns."""
