"""Conditional logistic regression, for matched sets."""

from oddsmith.models.conditional.kind import Conditional

__all__ = ["Conditional"]
