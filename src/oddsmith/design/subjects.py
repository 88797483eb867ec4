"""Who is in the study: the filtered rows, with their outcomes, weights and clusters.

A row of events and non-events becomes two rows with frequency weights. Everything downstream
therefore sees a 0/1 outcome, and counts by subject whatever the layout of the data.
"""

from __future__ import annotations

from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array, pick
from oddsmith.data.columns import Dates, Factor
from oddsmith.data.frame import Frame
from oddsmith.data.sketches import added, fingerprints
from oddsmith.design import outcome as outcomes
from oddsmith.design.outcome import Outcome
from oddsmith.design.spec import Spec
from oddsmith.errors import DataError, FormulaError
from oddsmith.formula.context import Lessons, Pool
from oddsmith.formula.evaluate import Scope
from oddsmith.formula.names import Names
from oddsmith.formula.parser import names_for, parse_expression, parse_variable
from oddsmith.formula.syntax import Node
from oddsmith.formula.values import Matrix, numeric_column


@dataclass(frozen=True)
class Exclusions:
    """Where the rows went. A row that lacks two values counts under both in `missing_by`."""

    total: int
    filtered: int = 0
    weightless: int = 0
    missing: int = 0
    missing_by: dict[str, int] = field(default_factory=dict)

    @property
    def used(self) -> int:
        return self.total - self.filtered - self.weightless - self.missing

    def __add__(self, other: Exclusions) -> Exclusions:
        total, filtered, weightless, missing, missing_by = added(astuple(self), astuple(other))
        by_column = dict(sorted(missing_by.items(), key=lambda item: -item[1]))
        return Exclusions(total, filtered, weightless, missing, by_column)

    def causes(self) -> list[tuple[str, int]]:
        columns = text.listing((f"{name} {count:,}" for name, count in self.missing_by.items()), 12)
        causes = [
            ("not selected by the filter", self.filtered),
            ("with zero weight or no subjects", self.weightless),
            (f"with missing values{f' ({columns})' if columns else ''}", self.missing),
        ]
        return [cause for cause in causes if cause[1]]

    def sentence(self) -> str:
        reasons = "; ".join(f"{count:,} {cause}" for cause, count in self.causes())
        left_out = self.total - self.used
        if not left_out:
            return f"All {text.counted(self.total, 'row')} used."
        return (
            f"{self.used:,} of {text.counted(self.total, 'row')} used; {left_out:,} left out: "
            f"{reasons}."
        )


@dataclass(frozen=True)
class Subjects:
    """Each array has an entry for each row of `frame`. NaN, or a cluster of -1, is missing."""

    frame: Frame
    outcome: Outcome
    y: Array
    counts: Array | None
    sampling: Array | None
    cluster: Array | None
    exclusions: Exclusions
    learned: dict[str, Any]
    reserved: frozenset[str]  # The columns that a dot in the formula leaves alone.
    barred: Array | None = None  # Rows to leave out although they may be complete.
    pool: Pool | None = None

    def take(self, rows: Array) -> Subjects:
        return replace(
            self,
            frame=self.frame.take(rows),
            y=self.y[rows],
            counts=pick(self.counts, rows),
            sampling=pick(self.sampling, rows),
            cluster=pick(self.cluster, rows),
            barred=pick(self.barred, rows),
        )

    def drawn(self, counts: Array) -> Subjects:
        """A sample with `counts` subjects from each row, from which nothing is learned yet."""
        rows = np.flatnonzero(counts)
        taken = counts[rows].astype(float)
        return replace(self.take(rows), counts=taken, learned={}, exclusions=Exclusions(len(rows)))

    def complete(self) -> Array:
        """The rows that have an outcome and whatever weights there are."""
        known = [x for x in (self.y, self.counts, self.sampling) if x is not None]
        return np.asarray(
            ~np.isnan(known).any(axis=0) & (self.cluster is None or self.cluster >= 0)
        )


def subjects_like(
    spec: Spec, outcome: Outcome | None, learned: dict[str, Any], frame: Frame
) -> Subjects:
    """New data, filtered and coded as a model's training data were. The filter, weights and
    clusters apply if their columns are there.
    """
    names = names_for(frame, spec.derive, skip_absent=True)
    left = parse_expression("NA" if outcome is None else outcome.node.text, names)
    spec = replace(present_roles(spec, names), event=None)
    return gather(spec, names, left, dict(learned), outcome)


def present_roles(spec: Spec, names: Names) -> Spec:
    """Without the roles that read a column which these data lack, such as a training flag."""
    absent: dict[str, Any] = {}
    for role in ("where", "weights", "sampling_weights", "cluster"):
        try:
            parse_variable(getattr(spec, role) or "NA", names)
        except FormulaError:
            absent[role] = None
    return replace(spec, **absent)


def gather(
    spec: Spec,
    names: Names,
    left: Node,
    learned: dict[str, Any] | None = None,
    known: Outcome | None = None,
    pool: Pool | None = None,
) -> Subjects:
    """`learned` and `known` come from a fitted model, when the rows are new to it.

    A `left` side of NA means that there is no outcome.
    """
    frame, roles = names.frame, role_nodes(spec, names)
    is_new = learned is not None
    lessons = None if is_new else Lessons(pool=pool)
    learned = learned if learned is not None else {} if pool is None else pool.learned
    exclusions = Exclusions(frame.height)

    def require_some() -> None:
        if not frame.is_part:
            require_rows(spec, exclusions, is_new)

    require_some()
    if (condition := roles.pop("where", None)) is not None:
        selected = np.flatnonzero(Scope(frame, learned, lessons).holds(condition) == 1)
        exclusions = replace(exclusions, filtered=frame.height - len(selected))
        require_some()
        # Taking rows clears a doubt that arose only from others, such as those of another part.
        frame = frame.take(selected) if exclusions.filtered or frame.is_part else frame
    scope = Scope(frame, learned, lessons)
    counts, sampling = (
        _weights(scope, role, roles.get(role)) for role in ("weights", "sampling_weights")
    )
    outcome, groups = Outcome(left), None
    if spec.family == "binomial" and outcome.grouped:
        outcome, groups = outcomes.read_groups(scope, left, spec.event)
    sizes = [
        x
        for x in (counts, sampling, None if groups is None else groups.sum(axis=0))
        if x is not None
    ]
    if sizes:
        present = np.flatnonzero(np.prod(sizes, axis=0) != 0)
        exclusions = replace(exclusions, weightless=frame.height - len(present))
        require_some()
        if groups is not None:
            present, y, counts = _ungrouped(groups, counts, present)
        else:
            counts = pick(counts, present)
        if groups is not None or exclusions.weightless:
            frame, sampling = frame.take(present), pick(sampling, present)
    scope = Scope(frame, learned, lessons and Lessons(for_learning(counts), pool=pool))
    if left.text == "NA":
        y = np.full(frame.height, np.nan)
    elif spec.family != "binomial":
        y = outcomes.read_numbers(scope, left, spec.family)
    elif groups is None:
        outcome, y = outcomes.read_binary(scope, left, spec.event, known)
    cluster = _clusters(scope, roles["cluster"]) if "cluster" in roles else None
    reserved = frozenset(name for node in (left, *roles.values()) for name in node.inputs)
    return Subjects(
        frame, outcome, y, counts, sampling, cluster, exclusions, learned, reserved, pool=pool
    )


def role_nodes(spec: Spec, names: Names) -> dict[str, Node]:
    """The weights, clusters and filter that there are."""
    return {
        role: (parse_expression if role == "where" else parse_variable)(source, names)
        for role in ("weights", "sampling_weights", "cluster", "where")
        if (source := getattr(spec, role)) is not None
    }


def require_rows(spec: Spec, exclusions: Exclusions, is_new: bool = False) -> None:
    if exclusions.used:
        return
    if not exclusions.total:
        raise DataError("The data have no rows.")
    if exclusions.filtered == exclusions.total:
        whose = "the model's own" if is_new else "the"
        raise DataError(f"No row meets {whose} filter {spec.where}.")
    if not exclusions.missing:
        raise DataError("Every row has a weight of zero.")
    raise DataError(f"No rows are left. {exclusions.sentence()} Drop the emptiest columns.")


def for_learning(counts: Array | None) -> Array | None:
    """A row whose count is missing is left out later, and must teach nothing meanwhile."""
    return None if counts is None else np.nan_to_num(counts)


def _weights(scope: Scope, role: str, node: Node | None) -> Array | None:
    if node is None:
        return None
    values = scope.converted(node, numeric_column)
    outcomes.refuse_undefined(scope, node)
    if role == "weights":
        subject = f"weights are counts of subjects, but {node.label}"
        outcomes.check_counts(scope, values, subject, "Pass other kinds as sampling_weights=.")
        return np.round(values)
    if (values < 0).any():
        raise DataError(
            f"{node.label} is a negative weight in {scope.frame.name_rows(values < 0)}."
        )
    return values


def _ungrouped(groups: Array, counts: Array | None, present: Array) -> tuple[Array, Array, Array]:
    """The source row, outcome and count of each half of each group that has any subjects."""
    halves = np.round(groups[:, present].T)
    unknown = np.isnan(halves.sum(axis=1))
    y = np.where(unknown[:, None], np.nan, [1.0, 0.0]).ravel()
    halves[unknown] = [1, 0]
    sizes = (halves if counts is None else halves * counts[present, None]).ravel()
    kept = halves.ravel() != 0
    return np.repeat(present, 2)[kept], y[kept], sizes[kept]


def _clusters(scope: Scope, node: Node) -> Array:
    value = scope.column(node)
    if isinstance(value, Matrix):
        raise node.span.error("cluster must be one column.")
    if scope.frame.is_part:
        return fingerprints(value)
    if isinstance(value, Factor):
        return value.codes
    values = value.days if isinstance(value, Dates) else value
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
