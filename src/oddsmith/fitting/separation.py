"""Describing separation in the data's own words."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array, product
from oddsmith.data.columns import Factor, number_label
from oddsmith.data.sketches import Extent
from oddsmith.design.cells import Cells, cell_name
from oddsmith.design.rows import RowTest
from oddsmith.estimates import Estimates
from oddsmith.formula.terms import Term, term_label
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.frame.training import Training
from oddsmith.model import Note
from oddsmith.models.kind import Ability
from oddsmith.solvers.likelihood import Separated

_DOING = "Describing the separation"


def note(training: ModelFrame, separated: Separated, estimates: Estimates) -> Note:
    kind = "Complete" if separated.is_complete else "Quasi-complete"
    found = f"{kind} separation: {text.listing(_causes(training, separated), 6)}."
    if estimates.separation is None:
        said = f"{found} Maximum likelihood would give infinite estimates; Firth's are finite."
        return Note("separation", said, "warning")
    signs, names = estimates.separation.signs, training.parameters.names
    states = [
        f"{text.listing((names[j] for j in np.flatnonzero(chosen)), 5)} "
        f"{'is' if chosen.sum() == 1 else 'are'} {state}"
        for chosen, state in (
            (signs > 0, "+inf"),
            (signs < 0, "-inf"),
            (np.isnan(signs), "undetermined"),
        )
        if chosen.any()
    ]
    said = f"{found} No finite maximum likelihood estimate exists: {'; '.join(states)}."
    if not (training.is_robust or training.kind.prefers_wald):
        said += " Likelihood ratio tests and one-sided profile limits still hold."
        said += " For finite estimates, use method='firth'." * ("firth" in training.kind.methods)
    return Note("separation", said, "warning")


@dataclass(frozen=True)
class _ByLevel:
    """Rows by the levels of a term. `ends` has the two values of each number in it."""

    term: Term
    levels: Mapping[str, Sequence[str]]
    ends: Mapping[str, Extent]

    def cells(self, training: Training) -> Cells:
        factors = []
        for label in self.term:
            value = training.variable(label)
            if not isinstance(value, Factor):
                value = Factor(np.asarray(value) > self.ends[label].low, ("low", "high"))
            factors.append(value)
        return Cells(factors)

    def named(self, cell: int) -> str:
        levels = {
            x: self.levels.get(x) or [f"= {number_label(v)}" for v in astuple(self.ends[x])]
            for x in self.term
        }
        return cell_name(levels, cell)


@dataclass(frozen=True)
class _ByEdge:
    """Rows whose value lies beyond that of every row with another outcome; the rest are cell 0."""

    label: str
    others: Sequence[Extent]  # Of the rows that are not events, and of those that are.

    def cells(self, training: Training) -> Cells:
        values = np.asarray(training.variable(self.label))
        codes = np.zeros(len(values), dtype=np.int8)
        for k, extent in enumerate(self.others):
            codes[values > extent.high], codes[values < extent.low] = 2 * k + 1, 2 * k + 2
        return Cells([Factor(codes, ("",) * 5)])

    def named(self, cell: int) -> str:
        extent = self.others[(cell - 1) // 2]
        side, edge = ("above", extent.high) if cell % 2 else ("below", extent.low)
        return f"{self.label} {side} {text.short(edge)}"


_Grouping = _ByLevel | _ByEdge


class _Counts(NamedTuple):
    """By cell."""

    rows: Array
    pull: Array  # The rows that could run off upwards, less those that could downwards.
    subjects: Array
    separated: Array
    unexplained: Array
    by_level: Array  # The rows in each level of an outcome that has several.


def _causes(training: ModelFrame, separated: Separated) -> list[str]:
    design = training.design
    involved = [t for t in design.terms if separated.free[training.parameters.within([t])].any()]
    groupings = [] if training.kind.can(Ability.SETS) else _groupings(training, involved)
    explained: list[tuple[_Grouping, Array]] = []
    count = partial(
        training.total, partial(_counted, separated.holds, groupings, explained), _DOING
    )
    counts, left, subjects = count()
    unit = "row" if training.spec.weights is None and not training.outcome.grouped else "subject"
    causes = []
    for k, grouping in enumerate(groupings):
        own = counts[k]
        is_sure = np.abs(own.pull) == own.rows
        if training.kind.equations:
            is_sure = (own.by_level == 0).any(axis=0)
        found = (own.unexplained > 0) & is_sure & (own.separated == own.rows)
        # In any data the most extreme rows share an outcome. That counts only if it explains all.
        if not found.any() or (isinstance(grouping, _ByEdge) and own.unexplained[0]):
            continue
        for cell in np.flatnonzero(found).tolist():
            has, size = training.kind.labels.extremes[int(own.pull[cell] > 0)], own.subjects[cell]
            if training.kind.equations:
                absent = itertools.compress(training.kind.outcomes, own.by_level[:, cell] == 0)
                has = f"no outcome {text.listing(absent, 4, 'or')}"
            causes.append(f"{grouping.named(cell)} has {has} in {text.counted(size, unit)}")
        explained.append((grouping, found))
        counts, left, _ = count()
    if left:
        names = [term_label(term) for term in involved]
        verb = "together predict" if len(names) > 1 else "predicts"
        extent = "every row" if separated.is_complete else text.counted(subjects, unit)
        what = (
            "which of a set are the cases"
            if training.kind.can(Ability.SETS)
            else training.kind.labels.foretold
        )
        causes.append(f"{text.listing(names)} {verb} {what} perfectly in {extent}")
    return causes


def _groupings(training: ModelFrame, terms: Sequence[Term]) -> list[_Grouping]:
    design = training.design
    numbers = {x for term in terms for x in term} - design.levels.keys() - design.parts.keys()
    others = training.total(partial(_extents, numbers), _DOING)
    ends = {label: first + second for label, (first, second) in others.items()}
    between = training.total(partial(_between, ends), _DOING)
    ends = {label: extent for label, extent in ends.items() if not between[label]}
    found: list[_Grouping] = []
    for term in terms:
        if all(label in ends or label in design.levels for label in term):
            found.append(_ByLevel(term, design.levels, ends))
        elif len(term) == 1 and term[0] in others and not training.kind.equations:
            found.append(_ByEdge(term[0], others[term[0]]))
    return found


def _extents(labels: Collection[str], training: Training) -> dict[str, tuple[Extent, ...]]:
    side = training.kind.open_side(training.rows.y)
    columns = {label: np.asarray(training.variable(label)) for label in labels}
    return {k: tuple(Extent.of(v[side != way]) for way in (1, -1)) for k, v in columns.items()}


def _between(ends: Mapping[str, Extent], training: Training) -> dict[str, int]:
    columns = {label: np.asarray(training.variable(label)) for label in ends}
    return {k: int(((v > ends[k].low) & (v < ends[k].high)).sum()) for k, v in columns.items()}


def _counted(
    holds: RowTest,
    groupings: Sequence[_Grouping],
    explained: Sequence[tuple[_Grouping, Array]],
    training: Training,
) -> tuple[tuple[_Counts, ...], int, float]:
    """Each grouping's counts, the separated rows not yet explained, and the separated subjects."""
    rows, counts = training.rows, training.subjects.counts
    separated = holds(rows)
    unexplained = separated.copy()
    for grouping, found in explained:
        unexplained &= ~found[grouping.cells(training).of_row]
    per_row = None, training.kind.open_side(rows.y), counts, separated, unexplained
    levels = [rows.y == k for k in range(len(training.kind.outcomes))]
    by_cell = tuple(
        _Counts._make([*map(cells.sums, per_row), np.array(list(map(cells.sums, levels)))])
        for cells in (one.cells(training) for one in groupings)
    )
    return by_cell, int(unexplained.sum()), float(np.sum(np.asarray(product(separated, counts))))
