"""Data that are worked through a part at a time: from files, from a query, or on a cluster."""
