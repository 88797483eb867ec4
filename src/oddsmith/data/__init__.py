"""Frames from any library, turned into typed columns."""
