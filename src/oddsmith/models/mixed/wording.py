"""What a mixed model says about itself."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.design.rows import Rows
from oddsmith.models.kind import Ability, Kind
from oddsmith.models.mixed.structure import ZERO_SD, Part, Structure, count_of, largest, varying


def method(is_by_quadrature: bool, points: int | None) -> str:
    if not is_by_quadrature:
        return "the Laplace approximation"
    return "adaptive quadrature" + (f" at {points} points" if points else "")


def median_ratio(sd: Array | float) -> Array:
    """Between two groups drawn at random, the higher against the lower."""
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(math.sqrt(2) * special.ndtri(0.75) * sd))


def icc(sd: Array | float, others: Array | float = 0.0) -> Array:
    """The share of the latent logistic variable's variance, of which `others` is other groups'."""
    with np.errstate(divide="ignore"):
        return np.asarray(1 / (1 + (others + math.pi**2 / 3) / np.square(sd)))


def notes(
    rows: Rows, parameters: Array, structure: Structure, base: Kind, method: str
) -> list[tuple[str, str]]:
    effects, spreads, boundaries = [], [], []
    has_slopes = any(part.grouping.slopes for part in structure.parts)
    for part, groups in structure.paired(rows):
        effects.append(f"{_effects(part)} by {part.label} ({count_of(groups):,} groups)")
        root = part.root(parameters)
        sds = np.linalg.norm(root, axis=1)
        for name, sd, reach in zip(part.names, sds, largest(groups), strict=True):
            what = "the intercept" if name == "(Intercept)" else f"the slope of {name}"
            if sd * reach < ZERO_SD:
                boundaries.append(
                    f"The standard deviation of {what} by {part.label} is estimated as zero: the "
                    "groups differ no more than chance would make them."
                )
                continue
            said = f"{text.number(sd, 3)} for {what} by {part.label}"
            if not has_slopes:
                others = np.square(parameters[-structure.size :]).sum() - sd**2
                share = f"ICC {text.number(float(icc(sd, others)), 2)}, " * base.can(Ability.BINARY)
                ratio = text.effect(float(median_ratio(sd)))
                said += f" ({share}median {base.labels.effect.name} {ratio})"
            spreads.append(said)
        if (sds * largest(groups) >= ZERO_SD).all() and _is_singular(root, varying(groups)):
            boundaries.append(
                f"The random effects by {part.label} are estimated as perfectly correlated, so "
                "the data do not support them all. Consider dropping a slope."
            )
    fitted = (
        f"The model has {text.listing(effects)}, integrated out by {method}. "
        f"{text.capitalised(base.labels.effect.name)}s are within a group, and predictions "
        "average over groups."
    )
    spread = [f"The standard deviation is {text.listing(spreads, 20)}."] if spreads else []
    return [
        ("variance", fitted),
        *(("random effects", said) for said in spread),
        *(("boundary", said) for said in boundaries),
    ]


def _effects(part: Part) -> str:
    slopes = part.names[int(part.grouping.intercept) :]
    found = ["a random intercept"] * part.grouping.intercept
    if slopes:
        noun = "a random slope" if len(slopes) == 1 else "random slopes"
        found.append(f"{noun} for {text.listing(slopes)}")
    return " and ".join(found)


def _is_singular(root: Array, columns: Array) -> bool:
    """Judged by how far each direction moves the rows, which centring does not change."""
    loadings = root.T @ columns
    return bool(np.linalg.eigvalsh(loadings @ loadings.T)[0] < ZERO_SD**2 * columns.shape[1])
