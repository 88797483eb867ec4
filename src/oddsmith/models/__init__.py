"""The kinds of model. Nothing else imports one: analyses ask a `Kind` what it can do."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oddsmith.models.kind import Kind

# For each family=, its module here and its class. They load on first use.
FAMILIES = {
    "binomial": "glm.binomial:Binomial",
    "ordinal": "ordinal:Ordinal",
    "multinomial": "multinomial:Multinomial",
    "poisson": "glm.poisson:Poisson",
    "gaussian": "glm.gaussian:Gaussian",
}
# Likewise for each way in which rows depend on each other. These build on the family's kind.
STRUCTURES = {
    "strata()": "conditional:Conditional",
    "random effects": "mixed.kind:Mixed",
    "correlation=": "gee:GEE",
}


@functools.cache
def load(entry: str) -> type[Kind]:
    module, name = entry.split(":")
    found: type[Kind] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return found
