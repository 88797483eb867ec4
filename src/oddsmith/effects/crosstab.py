"""Tables of events by exposure, crude and stratified, which need no model."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from oddsmith import text
from oddsmith.arrays import Array, coded
from oddsmith.data.columns import Factor, as_factor
from oddsmith.design.cells import Cells
from oddsmith.distributions import chi_square_tail, critical_value
from oddsmith.effects import pairs
from oddsmith.effects.prevalence import prevalence_tables
from oddsmith.errors import DataError, OptionError
from oddsmith.formula.values import Matrix
from oddsmith.frame.training import Training
from oddsmith.inference.proportions import tally
from oddsmith.model import design_note
from oddsmith.models.kind import Ability
from oddsmith.table import Table, Tables
from oddsmith.variance.proportions import wilson

_MOST_NUMBERS = 20
_LIMITS = ("conf_low", "conf_high")
_TESTS = ("test", "term", "df", "statistic", "p_value")


@dataclass(frozen=True, repr=False)
class CrossTable(Tables):
    counts: Table
    measures: Table
    strata: Table | None
    tests: Table


def cross_table(training: Training, level: float) -> CrossTable:
    """The formula's first variable is the exposure, and any others define the strata."""
    spec, outcome = training.spec, training.source.outcome
    is_plain = spec.method == "ml" and spec.se == "model" and training.offset is None
    if training.kind.can(Ability.GROUPS) and not training.kind.can(Ability.SETS):
        raise OptionError("A cross-table has no random effects or correlation=. Use cluster=.")
    if not (is_plain and training.kind.can(Ability.RETROSPECTIVE)):
        raise OptionError("A cross-table counts a yes-or-no outcome. For other data, use fit().")
    training.require_varied_outcome()
    if spec.is_complex:
        return _under_design(training, level)
    if not training.design.terms:
        raise OptionError('Name an exposure, as in "low ~ smoke".')
    if training.kind.can(Ability.SETS):
        return _matched(training, level)
    name, *by = training.design.right.variables
    exposure, *stratifiers = (_categories(training, label) for label in (name, *by))
    y, counts = training.rows.y, training.subjects.counts
    sizes, events = tally([exposure], y, counts)
    labels = [f"{name}[{x}]" for x in exposure.levels]
    footer = f"Event: {outcome.description}. {training.exclusions.sentence()}"
    expected = np.outer(sizes, [events.sum(), sizes.sum() - events.sum()]) / sizes.sum()
    pearson = float(((np.c_[events, sizes - events] - expected) ** 2 / expected).sum())
    tests = [("Pearson chi-square, crude", name, len(sizes) - 1, pearson)]
    strata = None
    if by:
        cells = Cells(stratifiers)
        present, codes = np.unique(cells.of_row, return_inverse=True)
        stratum = Factor(
            codes,
            tuple(
                ", ".join(f"{k} = {v}" for k, v in zip(by, cells.levels(c), strict=True))
                for c in present
            ),
        )
        strata, more = _stratified(
            labels, stratum.levels, *tally([exposure, stratum], y, counts), level
        )
        tests += more
    notes = (
        ["Mantel-Haenszel's test has a continuity correction; Pearson's has none."] if by else []
    )
    if expected.min() < 5:
        notes.append("Some expected counts are under 5, so the chi-square is a rough guide.")
    rows = [(*test, float(chi_square_tail(test[3], test[2]))) for test in tests]
    return CrossTable(
        _counts(training, labels, sizes, events, level),
        _measures(training, labels, sizes, events, level),
        strata,
        Table.from_rows(_TESTS, rows, "Tests", [*notes, footer]),
    )


@np.errstate(all="ignore")
def _matched(training: Training, level: float) -> CrossTable:
    name, *others = training.design.right.variables
    if others:
        raise OptionError("A table of matched sets has one exposure. To adjust it, use fit().")
    exposure, rows = _categories(training, name), training.rows
    present, codes = coded(rows.groups[0].codes)
    sizes, cases = tally([exposure, Factor(codes, ("",) * len(present))], rows.y, rows.weights)
    used = cases.any(axis=0) & (sizes - cases).any(axis=0)
    if not used.any():
        raise DataError("No matched set has both a case and a control in the rows used.")
    cases, controls = cases[:, used], (sizes - cases)[:, used]
    is_paired = bool((sizes[:, used].sum(axis=0) == 2).all())
    labels = [f"{name}[{x}]" for x in exposure.levels]
    measures, tests = list[tuple[Any, ...]](), list[tuple[Any, ...]]()
    for i, label in enumerate(labels[1:], 1):
        cells = _informative(np.array([cases[i], controls[i], cases[0], controls[0]]))
        exact = pairs.exact_odds_ratio(cells, level) if cells.size else (math.nan,) * 4
        measures.append((label, "matched odds ratio", *exact[:3]))
        if not is_paired:
            common = _log_wald(*_mantel_haenszel(*cells), critical_value(level))
            measures.append((label, "Mantel-Haenszel odds ratio", *common))
        statistic, test = _association(*cells), "McNemar" if is_paired else "Mantel-Haenszel"
        tests.append((test, label, 1, statistic, float(chi_square_tail(statistic, 1))))
        tests.append((f"Exact {test}", label, math.nan, math.nan, exact[3]))
    if all(math.isnan(test[-1]) for test in tests):
        raise DataError(
            f"No matched set with a case and a control has both {labels[0]} and another level, so "
            f"{name} cannot be compared within sets."
        )
    how = [
        f"The matched odds ratio is the conditional estimate, with {100 * level:g}% exact limits."
    ]
    if len(labels) > 2:
        how.append("Each level is compared directly with the first; fit() uses them all at once.")
    notes = [
        "The chi-square has a continuity correction.",
        f"{used.sum():,} of {text.counted(len(present), 'set')} have both a case and a control.",
        f"Event: {training.outcome.description}. {training.exclusions.sentence()}",
    ]
    return CrossTable(
        pairs.set_counts(name, exposure.levels, cases, controls),
        Table.from_rows(
            ("term", "measure", "estimate", *_LIMITS), measures, f"Against {labels[0]}", how
        ),
        None,
        Table.from_rows(_TESTS, tests, "Tests", notes),
    )


def _under_design(training: Training, level: float) -> CrossTable:
    names = list(training.design.right.variables)
    if len(names) > 1 or training.spec.design == "case-control":
        raise OptionError(
            "With clusters or a survey's design, a cross-table has one exposure and no "
            "case-control sampling. For more, use fit()."
        )
    groups = _categories(training, names[0]) if names else None
    counts, measures, tests = prevalence_tables(training, "".join(names), groups, level)
    return CrossTable(counts, measures, None, tests)


def _categories(training: Training, label: str) -> Factor:
    value = training.variable(label)
    if isinstance(value, Matrix) or (
        isinstance(value, np.ndarray) and len(np.unique(value)) > _MOST_NUMBERS
    ):
        raise OptionError(
            f"{label} has too many values for a table. Group it with cut() or bins()."
        )
    return as_factor(value)


def _has_risks(training: Training) -> bool:
    return training.spec.design != "case-control" or training.spec.prevalence is not None


def _risks(training: Training, sizes: Array, events: Array, level: float) -> Array:
    """Each group's risk and limits, moved to the population's prevalence if that was given."""
    found = np.array(wilson(events, sizes, level))
    shift = training.prevalence_shift
    return np.asarray(special.expit(special.logit(found) + shift)) if shift else found


def _counts(
    training: Training, labels: list[str], sizes: Array, events: Array, level: float
) -> Table:
    columns = {"term": labels, "n": sizes, "events": events, "non_events": sizes - events}
    notes = [
        "Risks are withheld, as the share of cases was chosen by design; prevalence= restores them."
    ]
    if _has_risks(training):
        columns |= dict(
            zip(("percent", *_LIMITS), 100 * _risks(training, sizes, events, level), strict=True)
        )
        notes = [f"{100 * level:g}% Wilson limits.", design_note(training.spec)]
    return Table(columns, f"Subjects with {training.source.outcome.description}", notes)


def _log_wald(ratio: Array, variance: Array, z: float) -> tuple[Array, Array, Array]:
    margin = np.where(np.isfinite(variance), z * np.sqrt(variance), np.nan)
    return ratio, ratio * np.exp(-margin), ratio * np.exp(margin)


@np.errstate(all="ignore")
def _odds_ratio(a: Array, b: Array, c: Array, d: Array, z: float) -> tuple[Array, Array, Array]:
    """a and b are the exposed with and without the event; c and d are the unexposed."""
    return _log_wald(a * d / (b * c), 1 / a + 1 / b + 1 / c + 1 / d, z)


@np.errstate(all="ignore")
def _measures(
    training: Training, labels: list[str], sizes: Array, events: Array, level: float
) -> Table:
    z, others = critical_value(level), sizes - events
    risk, low, high = _risks(training, sizes, events, level)
    rows: list[tuple[object, ...]] = []
    for i in range(1, len(labels)):
        rows.append(
            (labels[i], "odds ratio", *_odds_ratio(events[i], others[i], events[0], others[0], z))
        )
        if _has_risks(training):
            variance = ((1 - risk) ** 2 * (1 / events + 1 / others))[[0, i]]
            variance[others[[0, i]] == 0] = 0
            rows.append((labels[i], "risk ratio", *_log_wald(risk[i] / risk[0], variance.sum(), z)))
            gap = risk[i] - risk[0]
            below = math.hypot(risk[i] - low[i], high[0] - risk[0])
            above = math.hypot(high[i] - risk[i], risk[0] - low[0])
            rows.append((labels[i], "risk difference", gap, gap - below, gap + above))
    notes = [
        f"{100 * level:g}% limits: log-Wald for ratios"
        + (", Newcombe's for differences." if _has_risks(training) else ".")
    ]
    if not (events.all() and others.all()):
        notes.append(
            "An empty cell leaves a ratio without Wald limits; fit() gives profile limits."
        )
    return Table.from_rows(
        ("term", "measure", "estimate", *_LIMITS),
        rows,
        f"Crude measures, against {labels[0]}",
        notes,
    )


@np.errstate(all="ignore")
def _stratified(
    labels: list[str], strata: tuple[str, ...], sizes: Array, events: Array, level: float
) -> tuple[Table, list[tuple[str, str, int, float]]]:
    z, others = critical_value(level), sizes - events
    rows: list[tuple[object, ...]] = []
    tests = []
    for i in range(1, len(labels)):
        cells = np.array([events[i], others[i], events[0], others[0]])
        ratios = _odds_ratio(cells[0], cells[1], cells[2], cells[3], z)
        rows += [
            (labels[i], *row) for row in zip(strata, sizes[i] + sizes[0], *ratios, strict=True)
        ]
        a, b, c, d = _informative(cells)
        common, variance = _mantel_haenszel(a, b, c, d)
        rows.append((labels[i], "Mantel-Haenszel", cells.sum(), *_log_wald(common, variance, z)))
        tests.append(("Mantel-Haenszel, no association", labels[i], 1, _association(a, b, c, d)))
        tests.append(
            (
                "Breslow-Day-Tarone, equal odds ratios",
                labels[i],
                max(len(a) - 1, 0),
                _homogeneity(a, b, c, d, common),
            )
        )
    note = (
        f"{100 * level:g}% log-Wald limits; Robins, Breslow and Greenland's for the common odds "
        "ratio."
    )
    title = f"Odds ratios by stratum, against {labels[0]}"
    return Table.from_rows(
        ("term", "stratum", "n", "odds_ratio", *_LIMITS), rows, title, [note]
    ), tests


def _informative(cells: Array) -> Array:
    """A stratum with an empty row or column says nothing about the odds ratio."""
    a, b, c, d = cells
    return cells[:, np.min([a + b, c + d, a + c, b + d], axis=0) > 0]


def _mantel_haenszel(a: Array, b: Array, c: Array, d: Array) -> tuple[Array, Array]:
    """The common odds ratio, and the variance of its logarithm."""
    n = a + b + c + d
    up, down, agree = a * d / n, b * c / n, (a + d) / n
    shares = up / up.sum() + down / down.sum()
    variance = shares @ (agree / up.sum() + (1 - agree) / down.sum()) / 2
    return up.sum() / down.sum(), variance if len(a) else np.array(np.nan)


def _association(a: Array, b: Array, c: Array, d: Array) -> float:
    n = a + b + c + d
    excess = abs((a - (a + b) * (a + c) / n).sum())
    variance = ((a + b) * (c + d) * (a + c) * (b + d) / (n**2 * (n - 1))).sum()
    return float((excess - 0.5 * (excess >= 0.5)) ** 2 / variance)


def _homogeneity(a: Array, b: Array, c: Array, d: Array, common: Array) -> float:
    if len(a) < 2 or not 0 < common < np.inf:
        return math.nan
    exposed, cases = a + b, a + c
    # The count that gives the common odds ratio, with the margins fixed, solves a quadratic.
    linear, constant = d - a + common * (exposed + cases), common * exposed * cases
    expected = 2 * constant / (linear + np.sqrt(linear**2 + 4 * (1 - common) * constant))
    variance = 1 / (
        1 / expected + 1 / (exposed - expected) + 1 / (cases - expected) + 1 / (d - a + expected)
    )
    return float(
        ((a - expected) ** 2 / variance).sum() - (a - expected).sum() ** 2 / variance.sum()
    )
