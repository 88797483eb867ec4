"""Tables of events by exposure, crude and stratified, which need no model."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.data.columns import Factor, as_factor
from oddsmith.design.cells import Cells
from oddsmith.distributions import chi_square_tail, critical_value
from oddsmith.effects.prevalence import prevalence_tables
from oddsmith.errors import OptionError
from oddsmith.formula.values import Matrix
from oddsmith.frame.training import Training
from oddsmith.inference.proportions import tally
from oddsmith.model import design_note
from oddsmith.models.kind import Ability
from oddsmith.table import Table, Tables
from oddsmith.variance.proportions import wilson

_MOST_NUMBERS = 20
_LIMITS = ("conf_low", "conf_high")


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
    if not (is_plain and training.kind.can(Ability.RETROSPECTIVE)):
        raise OptionError("A cross-table counts a yes-or-no outcome. For other data, use fit().")
    training.require_varied_outcome()
    if spec.is_complex:
        return _under_design(training, level)
    if not training.design.terms:
        raise OptionError('Name an exposure, as in "low ~ smoke".')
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
        Table.from_rows(
            ("test", "term", "df", "statistic", "p_value"), rows, "Tests", [*notes, footer]
        ),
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
        # A stratum with an empty row or column says nothing about the odds ratio.
        a, b, c, d = cells[
            :, sizes[i] * sizes[0] * (cells[0] + cells[2]) * (cells[1] + cells[3]) > 0
        ]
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
