"""Where each term's coefficients stand among a model's parameters, and what they are called."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from oddsmith import limits, text
from oddsmith.arrays import Array
from oddsmith.design.coding import Design
from oddsmith.errors import LimitError, OptionError
from oddsmith.formula.terms import RightSide, Term
from oddsmith.frame.spec import Spec
from oddsmith.models import STRUCTURES, load
from oddsmith.models.kind import ODDS_RATIO, Ability, Choices, Kind
from oddsmith.models.outcome import Outcome


def kind_for(spec: Spec, outcome: Outcome, design: Design) -> Kind:
    choices = Choices(spec.link, spec.design, outcome, design, spec.quadrature)
    kind, structure = spec.kinds.of(choices), structure_of(spec, design.right)
    if structure is not None:
        kind = load(STRUCTURES[structure]).of(choices._replace(base=kind))
        clashes = {
            "method='firth'": spec.method not in kind.methods,
            "sampling weights or strata": spec.is_survey,
            "cluster= or se='robust'": spec.asks_for_robust_errors and not kind.takes_robust_errors,
        }
        for option in (option for option, clash in clashes.items() if clash):
            raise OptionError(f"A model with {structure} cannot also have {option}. Drop one.")
    is_logistic = kind.can(Ability.RETROSPECTIVE) and not kind.can(Ability.GROUPS)
    if spec.prevalence is not None and kind.labels.effect == ODDS_RATIO and not is_logistic:
        raise OptionError(
            f"prevalence= cannot correct the intercept of {kind.labels.name}. Drop it."
        )
    if design.width * kind.copies > limits.COLUMNS:
        raise LimitError(
            f"The model would have {design.width * kind.copies:,} coefficients; the limit is "
            f"{limits.COLUMNS:,}. Merge rare levels with lump(), or drop terms."
        )
    if spec.method not in kind.methods:
        raise OptionError(
            f"method={spec.method!r} applies only to the binomial family with the logit link."
        )
    if spec.design == "case-control" and (kind.labels.effect != ODDS_RATIO or kind.cuts):
        raise OptionError(
            "design='case-control' applies only to the binomial family with the logit link, and to "
            "the multinomial, whose odds ratios survive sampling by outcome."
        )
    return kind


def structure_of(spec: Spec, right: RightSide) -> str | None:
    """The one way in which the rows depend on each other, if there is any."""
    found = {"random effects" if own.is_random else "strata()" for own in right.groupings}
    found |= set() if spec.correlation is None else {"correlation="}
    if len(found) > 1:
        raise OptionError(
            f"{text.listing(sorted(found))} are different ways to allow for groups, and cannot be "
            "combined. Choose one."
        )
    return found.pop() if found else None


@dataclass(frozen=True, eq=False)
class Parameters:
    """Solvers see the design's columns, then any extra parameters. Users see `names`."""

    design: Design
    kind: Kind

    @property
    def count(self) -> int:
        return self.design.width * self.kind.copies + self.kind.extra

    @property
    def base(self) -> int:
        """How many there are in a model with no terms, ..."""
        return self.design.right.intercept * self.kind.copies + self.kind.extra

    @property
    def null_rank(self) -> int:
        """... and how many of those are estimated."""
        return 0 if self.kind.can(Ability.SETS) else self.base

    def positions(self, columns: Iterable[int]) -> list[int]:
        """Of the coefficients of some of the design's columns."""
        listed, width = list(columns), self.design.width
        return [j + k * width for k in range(self.kind.copies) for j in listed]

    def within(self, terms: Iterable[Term]) -> list[int]:
        """The positions of the coefficients of `terms`."""
        return self.positions(j for term in terms for j in self.design.columns[term])

    def of(self, terms: Iterable[Term]) -> list[int]:
        """The positions of all the parameters of a model of `terms`."""
        extra = range(self.count - self.kind.extra, self.count)
        return [*self.positions(self.design.columns_of(terms)), *extra]

    def from_columns(self, contrasts: Array, copies: Array | int = 0) -> Array:
        """Contrasts of the design's columns, in rows, as contrasts of one of `copies` each."""
        chosen = np.eye(self.kind.copies)[np.broadcast_to(copies, len(contrasts))]
        spread = chosen[:, :, None] * contrasts[:, None]
        return np.pad(
            spread.reshape(len(contrasts), self.count - self.kind.extra),
            ((0, 0), (0, self.kind.extra)),
        )

    def labelled(self, terms: Sequence[str], copies: Array) -> dict[str, Array]:
        """The columns that name a table's rows."""
        found = {"term": np.array(terms, dtype=object)}
        if self.kind.equations:
            found["outcome"] = np.array(self.kind.equations, dtype=object)[copies]
        return found

    @cached_property
    def _reported(self) -> tuple[list[str], Array | None]:
        return self.kind.reported(self.design.names)

    @property
    def names(self) -> list[str]:
        return self._reported[0]

    @property
    def labels(self) -> dict[str, Array]:
        """As `labelled`, for `names`."""
        terms = self.design.names * self.kind.copies if self.kind.equations else self.names
        return self.labelled(terms, np.arange(len(terms)) // self.design.width)

    def reported(self, values: Array) -> Array:
        """From the solvers' order, along the first axis, to that of `names`."""
        matrix = self._reported[1]
        if matrix is None:
            return values
        found = matrix @ values
        # What cancels must be zero, as that is how a finite estimate is told from an endless one.
        return np.where(np.abs(found) < 1e-12 * (np.abs(matrix) @ np.abs(values)), 0, found)

    def of_named(self, contrasts: Array) -> Array:
        """Contrasts of `names`, in rows, as contrasts of the parameters."""
        matrix = self._reported[1]
        return contrasts if matrix is None else np.asarray(contrasts @ matrix)

    def named_columns(self, columns: Array) -> Array:
        """The positions in `names` of those of the parameters `columns` that are reported."""
        matrix = self._reported[1]
        return columns if matrix is None else np.flatnonzero(matrix[:, columns].any(axis=1))
