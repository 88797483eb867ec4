"""Who is in the study: the filtered rows, with their outcomes, weights and clusters.

A row of events and non-events becomes two rows with frequency weights. Everything downstream
therefore sees a 0/1 outcome, and counts by subject whatever the layout of the data.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oddsmith.arrays import Array, pick, product
from oddsmith.data.columns import Factor, as_numbers
from oddsmith.data.frame import Frame
from oddsmith.data.sketches import fingerprints
from oddsmith.design import outcome as outcomes
from oddsmith.design.exclusions import Exclusions, require_rows
from oddsmith.design.outcome import Outcome
from oddsmith.design.spec import Spec
from oddsmith.errors import DataError, FormulaError
from oddsmith.formula.audit import Audit
from oddsmith.formula.context import Lessons, Pool
from oddsmith.formula.conventions import read_as_trained
from oddsmith.formula.evaluate import Scope
from oddsmith.formula.names import Names
from oddsmith.formula.parser import names_for, parse_expression, parse_variable
from oddsmith.formula.syntax import Node
from oddsmith.formula.values import Matrix, numeric_column

_WEIGHTS = "weights", "sampling_weights"
_ROLES = *_WEIGHTS, "cluster", "where"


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
    filtering: tuple[str, ...] = ()  # The columns that the filter reads.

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
    read = [name for node in (left, *role_nodes(spec, names).values()) for name in node.inputs]
    names.frame = read_as_trained(learned, dict.fromkeys(read), frame)
    return gather(spec, names, left, dict(learned), outcome)


def present_roles(spec: Spec, names: Names) -> Spec:
    """Without the roles that read a column which these data lack, such as a training flag."""
    absent: dict[str, Any] = {}
    for role in _ROLES:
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
    audit: Audit | None = None,
) -> Subjects:
    """`learned` and `known` come from a fitted model, when the rows are new to it.

    A `left` side of NA means that there is no outcome.
    """
    roles, is_new = role_nodes(spec, names), learned is not None
    if learned is None:
        learned = {} if pool is None else pool.learned

    def scope(frame: Frame, counts: Array | None = None) -> Scope:
        lessons = None if is_new else Lessons(for_learning(counts), pool=pool, audit=audit)
        return Scope(frame, learned, lessons)

    def checked(exclusions: Exclusions) -> Exclusions:
        if not names.frame.is_part:
            require_rows(spec, exclusions, is_new)
        return exclusions

    exclusions = checked(Exclusions(names.frame.height))
    where = roles.pop("where", None)
    frame = _filtered(scope(names.frame), where)
    exclusions = checked(replace(exclusions, filtered=exclusions.total - frame.height))
    outcome, groups = Outcome(left), None
    counts, sampling = (_weights(scope(frame), x, roles.get(x)) for x in _WEIGHTS)
    if spec.family == "binomial" and outcome.grouped:
        outcome, groups = outcomes.read_groups(scope(frame), left, spec.event)
    elif _is_proportion(scope(frame), spec, left, counts, known):
        (outcome, groups), counts = outcomes.read_proportions(scope(frame), left, counts), None
    present = _with_subjects(counts, sampling, groups)
    if present is not None:
        exclusions = checked(replace(exclusions, weightless=frame.height - len(present)))
        if groups is None:
            counts = pick(counts, present)
        else:
            present, y, counts = _ungrouped(groups, counts, present)
        frame, sampling = frame.take(present), pick(sampling, present)
    rest = scope(frame, counts)
    if groups is None:
        outcome, y = _outcomes(rest, spec, outcome, known)
    cluster = _clusters(rest, roles["cluster"]) if "cluster" in roles else None
    reserved = frozenset(name for node in (left, *roles.values()) for name in node.inputs)
    return Subjects(
        frame,
        outcome,
        y,
        counts,
        sampling,
        cluster,
        exclusions,
        learned,
        reserved,
        pool=pool,
        filtering=where.inputs if where else (),
    )


def _is_proportion(
    scope: Scope, spec: Spec, left: Node, trials: Array | None, known: Outcome | None
) -> bool:
    if known is not None:
        return known.is_proportion
    if spec.family != "binomial" or spec.event is not None or trials is None or not left.inputs:
        return False
    return outcomes.holds_proportions(scope, left, trials)


def _filtered(scope: Scope, condition: Node | None) -> Frame:
    if condition is None:
        return scope.frame
    frame, selected = scope.frame, np.flatnonzero(scope.holds(condition) == 1)
    # Taking rows clears a doubt that arose only from others, such as those of another part.
    return frame.take(selected) if len(selected) < frame.height or frame.is_part else frame


def _with_subjects(
    counts: Array | None, sampling: Array | None, groups: Array | None
) -> Array | None:
    """The rows that stand for anyone; None if all do, and none is a group."""
    sizes = product(product(counts, sampling), None if groups is None else groups.sum(axis=0))
    return None if sizes is None or (groups is None and sizes.all()) else np.flatnonzero(sizes)


def _outcomes(
    scope: Scope, spec: Spec, outcome: Outcome, known: Outcome | None
) -> tuple[Outcome, Array]:
    if outcome.node.text == "NA":
        return outcome, np.full(scope.frame.height, np.nan)
    if spec.family != "binomial":
        return outcome, outcomes.read_numbers(scope, outcome.node, spec.family)
    return outcomes.read_binary(scope, outcome.node, spec.event, known)


def role_nodes(spec: Spec, names: Names) -> dict[str, Node]:
    """The weights, clusters and filter that there are."""
    return {
        role: (parse_expression if role == "where" else parse_variable)(source, names)
        for role in _ROLES
        if (source := getattr(spec, role)) is not None
    }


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
    values = as_numbers(value)
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1])
