"""From a formula and data to the complete rows and coded variables that a model is fitted to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from oddsmith.arrays import Array, pick, product
from oddsmith.data.columns import Column, Dates, Factor, kind_of
from oddsmith.data.frame import Frame
from oddsmith.data.options import MISSING_NUMBER_WORDS, ReadOptions
from oddsmith.design import dot
from oddsmith.design.coding import Design
from oddsmith.design.completeness import complete_rows
from oddsmith.design.exclusions import Exclusions, require_rows
from oddsmith.design.families import FAMILIES
from oddsmith.design.matrix import ModelMatrix, Variable
from oddsmith.design.outcome import Outcome
from oddsmith.design.rows import Rows
from oddsmith.design.spec import Spec
from oddsmith.design.subjects import Subjects, for_learning, gather, role_nodes
from oddsmith.errors import DataError
from oddsmith.formula.audit import Audit
from oddsmith.formula.context import Lessons
from oddsmith.formula.conventions import CONVENTIONS, conventions_of
from oddsmith.formula.evaluate import Scope
from oddsmith.formula.parser import names_for, parse_formula
from oddsmith.formula.syntax import Node
from oddsmith.formula.terms import RightSide, Term, expand
from oddsmith.formula.values import Matrix

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Training:
    """`values` run over all the rows of `source`; `index` picks the complete ones, or is None."""

    spec: Spec
    source: Subjects
    index: Array | None
    design: Design
    values: dict[str, Variable]
    offset: Array | None
    exclusions: Exclusions
    notes: tuple[str, ...]
    supervised: tuple[Node, ...] = ()  # The transforms that learned from the outcome.
    sampling_scale: float | None = None  # The mean sampling weight, if these are not all the rows.

    @property
    def outcome(self) -> Outcome:
        return self.source.outcome

    @property
    def options(self) -> ReadOptions:
        return self.source.frame.options

    @cached_property
    def subjects(self) -> Subjects:
        """The complete rows."""
        return self.source if self.index is None else self.source.take(self.index)

    @cached_property
    def rows(self) -> Rows:
        counts, sampling = self.subjects.counts, self.subjects.sampling
        if sampling is not None:
            sampling = sampling / (self.sampling_scale or np.average(sampling, weights=counts))
        matrix = ModelMatrix(self.design, self.values, self.source.frame.height, self.index)
        family = FAMILIES[self.spec.family]
        return Rows(matrix, family, self.subjects.y, product(counts, sampling), self.offset)

    @cached_property
    def n(self) -> int:
        counts = self.subjects.counts
        return len(self.subjects.y) if counts is None else int(counts.sum())

    @property
    def events(self) -> float:
        return float(
            np.sum(np.asarray(product(self.subjects.y, self.subjects.counts)), dtype=float)
        )

    def total(self, work: Callable[[Training], Result], doing: str) -> Result:
        """Work that adds up over rows goes through this, and so serves streamed rows too."""
        return work(self)

    def variable(self, label: str) -> Variable:
        """A variable's values in the complete rows."""
        return self.values[label] if self.index is None else self.values[label][self.index]

    def column(self, label: str) -> Column | Matrix:
        """A variable, or a column or derived variable within one, in the complete rows."""
        if label in self.values:
            return self.variable(label)
        return Scope(self.subjects.frame, self.design.learned).column(self.design.nodes[label])

    def row_numbers(self) -> Array:
        return self.subjects.frame.row_numbers(np.arange(len(self.subjects.y)))

    def only(self, terms: Iterable[Term]) -> Training:
        """Other terms on the very same rows."""
        return self.redesigned(self.design.only(terms))

    def with_intercept(self) -> Training:
        return self.redesigned(self.design.with_intercept())

    def redesigned(self, design: Design) -> Training:
        other = replace(self, design=design)
        other.__dict__["subjects"] = self.subjects
        return other

    def coded_by(self, design: Design) -> Training:
        """With each factor's codes following the levels of `design`."""
        values = {
            label: value.with_levels(design.levels[label]) if isinstance(value, Factor) else value
            for label, value in self.values.items()
        }
        return replace(self, design=design, values=values)

    def extended(self, extra: dict[str, tuple[str, Matrix]]) -> Training:
        """More terms: for each label, the variable that it is made from and its values."""
        right = self.design.right
        nodes = {
            label: replace(right.variables[source], kind="call", text=label, name="")
            for label, (source, _) in extra.items()
        }
        terms = (*right.terms, *((label,) for label in extra))
        design = replace(
            self.design,
            right=replace(right, terms=terms, variables=right.variables | nodes),
            parts=self.design.parts | {label: value.parts for label, (_, value) in extra.items()},
        )
        return replace(
            self, design=design, values=self.values | {k: v for k, (_, v) in extra.items()}
        )

    def reweighted(self, counts: Array) -> Training:
        """A resample, with `counts` subjects from each complete row. Transforms learn afresh."""
        return encode(self.spec, self.subjects.drawn(counts), self.design.right)


def prepare(
    spec: Spec, frame: Frame, only_rows: Array | None = None, lenient: bool = False
) -> Training:
    """`only_rows` are the numbers of the rows to keep to, such as those that another fit used.

    `lenient` makes a comparison with a level that the data lack a note, and not an error.
    """
    frame = frame.for_fit()
    names, audit = names_for(frame, spec.derive), Audit(lenient)
    left, predictors = parse_formula(spec.formula, names)
    subjects = gather(spec, names, left, audit=audit)
    if only_rows is not None:
        wanted = np.isin(subjects.frame.row_numbers(np.arange(len(subjects.y))), only_rows)
        subjects = replace(subjects, barred=~wanted)
    notes = list(frame.notes)
    skipped = partial(dot.skipped_in, subjects)
    others = partial(dot.columns, names, subjects, predictors, notes, skipped)
    training = encode(spec, subjects, right_side(left, predictors, others), notes, audit)
    nodes = left, *role_nodes(spec, names).values(), *names.derived.values()
    frame.keep([*training.design.inputs, *(name for node in nodes for name in node.inputs)])
    return training


def right_side(left: Node, predictors: Node, others: Callable[[], list[Node]]) -> RightSide:
    """`others` gives what a dot stands for."""
    right = expand(predictors, others)
    if left.label in right.variables:
        raise right.variables[left.label].span.error("The outcome cannot also be a predictor.")
    if not right.terms and not right.intercept:
        raise predictors.span.error("The model has no terms. Write 1 for an intercept alone.")
    return right


def encode(
    spec: Spec,
    subjects: Subjects,
    right: RightSide,
    notes: Iterable[str] = (),
    audit: Audit | None = None,
) -> Training:
    draft = evaluated(spec, subjects, right, audit)
    require_rows(spec, draft.exclusions)
    seen = {
        label: (value if draft.index is None else value[draft.index]).observed()
        for label, value in draft.values.items()
        if isinstance(value, Factor)
    }
    height = subjects.frame.height if draft.index is None else len(draft.index)
    return settled(draft, seen, height, notes)


def scope_of(subjects: Subjects, audit: Audit | None = None) -> Scope:
    """Where the predictors are evaluated, and learn what they need."""
    lessons = Lessons(for_learning(subjects.counts), subjects.y, subjects.pool, audit)
    return Scope(subjects.frame, dict(subjects.learned), lessons)


def evaluated(
    spec: Spec, subjects: Subjects, right: RightSide, audit: Audit | None = None
) -> Training:
    """The variables and the complete rows. The design has no levels until it is `settled`."""
    frame, scope = subjects.frame, scope_of(subjects, audit)
    nodes = {**right.variables, **{node.text: node for node in right.offsets}}
    frame.read_ahead(name for node in nodes.values() for name in node.inputs)
    found = {label: scope.column(node) for label, node in nodes.items()}
    notes = list(audit.notes) if audit else []
    values: dict[str, Variable] = {}
    for label, value in found.items():
        if isinstance(value, Factor) and value.problem:
            raise DataError(value.problem)
        if isinstance(value, Dates):
            notes.append(f"{label} holds dates; it is counted in days from 1 January 1970.")
        values[label] = value.days if isinstance(value, Dates) else value
    index, exclusions = complete_rows(spec, subjects, scope, nodes, values)
    parts = {label: value.parts for label, value in values.items() if isinstance(value, Matrix)}
    inputs = {name: kind_of(frame[name]) for node in nodes.values() for name in node.inputs}
    notes += [frame.column_notes[name] for name in inputs if name in frame.column_notes]
    read = sorted({*inputs, *subjects.reserved, *subjects.filtering})
    scope.evaluation.learned[CONVENTIONS] = conventions_of(frame, read)
    offsets = [np.asarray(values.pop(node.text)) for node in right.offsets]
    offset = np.sum(offsets, axis=0) if offsets else None
    return Training(
        spec,
        subjects,
        index,
        Design(right, {}, parts, inputs, scope.evaluation.learned),
        values,
        offset if index is None else pick(offset, index),
        exclusions,
        tuple(notes),
        tuple(scope.evaluation.lessons.used_outcome if scope.evaluation.lessons else ()),
    )


def settled(
    draft: Training, seen: Mapping[str, list[str]], height: int, notes: Iterable[str]
) -> Training:
    """`seen` has the levels of each factor that occur in the `height` complete rows."""
    notes = [*notes, *draft.notes]
    for label, levels in seen.items():
        if height >= 20 and len(levels) >= 0.9 * height and draft.source.counts is None:
            raise DataError(
                f"{label} has {len(levels):,} different values in {height:,} rows, like an ID, so "
                "it cannot be a predictor. Leave it out of the formula."
            )
        doubtful = [level for level in levels if level.lower() in MISSING_NUMBER_WORDS]
        if doubtful and draft.options.missing is None:
            notes.append(
                f"{label} has the level {doubtful[0]!r}. If that means missing, pass "
                f"missing={doubtful!r}."
            )
    design = replace(draft.design, levels={label: tuple(x) for label, x in seen.items()})
    return replace(draft.coded_by(design), notes=tuple(dict.fromkeys(notes)))
