"""What a mixed model says about itself."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from oddsmith import text
from oddsmith.arrays import Array, is_nested
from oddsmith.design.rows import Rows
from oddsmith.models.kind import Ability, Kind
from oddsmith.models.mixed.structure import ZERO_SD, Part, Structure, count_of, largest, varying

_LOGISTIC_VARIANCE = math.pi**2 / 3
_ROUGH = 0.15  # A random effect's variance, for each subject in a mean group.


def method(is_by_quadrature: bool, points: int | None) -> str:
    if not is_by_quadrature:
        return "the Laplace approximation"
    return "adaptive quadrature" + (f" at {points} points" if points else "")


def median_ratio(sd: Array | float) -> Array:
    """Between two groups drawn at random, the higher against the lower."""
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(math.sqrt(2) * special.ndtri(0.75) * sd))


def icc(sd: Array | float) -> Array:
    """Of a single random intercept, on the scale of the latent logistic variable."""
    with np.errstate(divide="ignore"):
        return np.asarray(1 / (1 + _LOGISTIC_VARIANCE / np.square(sd)))


def iccs(rows: Rows, sds: Array) -> Array:
    """Two subjects of one group also share every group that it lies within."""
    shared = [[is_nested(own.codes, other.codes) for other in rows.groups] for own in rows.groups]
    return np.asarray(np.array(shared) @ sds**2 / (sds @ sds + _LOGISTIC_VARIANCE))


def laplace_cautions(rows: Rows, parameters: Array, structure: Structure) -> list[tuple[str, str]]:
    """A few yes-or-no rows leave a wide effect's posterior far from normal."""
    rough = [
        part.label
        for part, groups in structure.paired(rows)
        if np.square(part.root(parameters).T @ varying(groups)).sum(axis=0).mean()
        > _ROUGH * rows.totals.weight / count_of(groups)
    ]
    said = (
        f"The groups of {text.listing(dict.fromkeys(rough))} are small and differ widely, and "
        "there the Laplace approximation can be off by more than the limits show. Check it "
        "against a single random intercept, fitted by quadrature, or against cluster=."
    )
    return [("approximation", said)] if rough else []


def notes(
    rows: Rows, parameters: Array, structure: Structure, base: Kind, method: str
) -> list[tuple[str, str]]:
    effects, spreads, boundaries = [], [], []
    has_slopes = any(part.grouping.slopes for part in structure.parts)
    for k, (part, groups) in enumerate(structure.paired(rows)):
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
                correlation = iccs(rows, np.abs(parameters[-structure.size :]))[k]
                share = f"ICC {text.number(float(correlation), 2)}, " * base.can(Ability.BINARY)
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
