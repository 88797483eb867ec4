"""The prevalence of an outcome under clusters or a survey's design, overall and by group."""

from functools import partial

import numpy as np
from scipy import special

from oddsmith import text
from oddsmith.arrays import Array, or_ones
from oddsmith.data.columns import Factor
from oddsmith.distributions import critical_value
from oddsmith.estimates import quadratic_form
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.frame.training import Training
from oddsmith.table import Table
from oddsmith.variance.proportions import Proportions, proportions

_LIMITS = "conf_low", "conf_high"


def weighted_shares(frame: ModelFrame, level: float = 0.95) -> list[str]:
    """The event's share with its limits, or that of each of the outcome's levels, in words."""
    values = np.arange(len(frame.outcome.levels)) if frame.outcome.levels else np.ones(1)
    found = proportions(frame.sampling_design, partial(_at_levels, values)).with_limits(level)
    return [
        f"{100 * share:.1f}% ({100 * level:g}% CI {100 * low:.1f}% to {100 * high:.1f}%)"
        for share, low, high in zip(*found, strict=True)
    ]


def _at_levels(values: Array, part: Training) -> tuple[Array, Array]:
    hits = part.subjects.y == values[:, None]
    return np.ones_like(hits), hits


def prevalence_tables(
    training: Training, name: str, groups: Factor | None, level: float
) -> tuple[Table, Table, Table]:
    """The counts, the measures against the first group, and the test of them all."""
    y, design = training.subjects.y, training.sampling_design
    members, labels = np.ones((1, len(y)), dtype=bool), ["(all)"]
    if groups is not None:
        members = np.vstack([groups.codes == np.arange(len(groups.levels))[:, None], members])
        labels = [*(f"{name}[{x}]" for x in groups.levels), *labels]
    found = proportions(design, lambda _: (members, members & (y == 1)))
    counts = or_ones(training.subjects.counts, len(y))
    sizes, events = members @ counts, members @ (counts * y)
    percents = dict(
        zip(("percent", *_LIMITS), 100 * np.array(found.with_limits(level)), strict=True)
    )
    is_weighted = training.spec.sampling_weights is not None
    notes = [
        *["The counts are not weighted, and the percentages are."] * is_weighted,
        f"{100 * level:g}% limits on the logit scale, with t on {found.df:,} design df.",
    ]
    if lone := [labels[j] for j in np.flatnonzero(np.isnan(found.covariance.diagonal()))]:
        notes.append(f"A single cluster holds {text.listing(lone, 4)}, so no limits can be found.")
    columns = {"term": labels, "n": sizes, "events": events, "non_events": sizes - events}
    footer = f"Event: {training.outcome.description}. {training.exclusions.sentence()}"
    return (
        Table(columns | percents, f"Subjects with {training.outcome.description}", notes),
        _measures(found, labels[:-1], level),
        _test(training, found, name, footer),
    )


@np.errstate(all="ignore")
def _measures(found: Proportions, labels: list[str], level: float) -> Table:
    shares, z, rows = found.shares, critical_value(level, found.df), []
    for i in range(1, len(labels)):
        pair = np.ix_(np.array([i, 0]), np.array([i, 0]))
        for measure, values, slopes, back in (
            ("odds ratio", special.logit(shares), 1 / (shares * (1 - shares)), np.exp),
            ("risk ratio", np.log(shares), 1 / shares, np.exp),
            ("risk difference", shares, np.ones_like(shares), np.positive),
        ):
            gradient = slopes[[i, 0]] * [1, -1]
            margin = z * np.sqrt(gradient @ found.covariance[pair] @ gradient)
            rows.append(
                (labels[i], measure, *back(values[i] - values[0] + margin * np.r_[0, -1, 1]))
            )
    title = "Crude measures" + "".join(f", against {label}" for label in labels[:1])
    note = f"{100 * level:g}% delta-method limits."
    return Table.from_rows(("term", "measure", "estimate", *_LIMITS), rows, title, [note])


@np.errstate(all="ignore")
def _test(training: Training, found: Proportions, name: str, footer: str) -> Table:
    shares, rows, reference = found.shares[:-1], [], training.sampling_design.reference
    if df := max(len(shares) - 1, 0):
        against = np.eye(df + 1)[1:] - np.eye(df + 1)[0]
        spreads, axes = np.linalg.eigh(np.nan_to_num(found.covariance[:-1, :-1]))
        root = against / (shares * (1 - shares)) @ (axes * np.sqrt(spreads.clip(0)))
        is_finite = np.isfinite(root).all() and np.isfinite(found.covariance).all()
        chi_square = (
            quadratic_form(against @ special.logit(shares), root, df) if is_finite else np.nan
        )
        how = text.capitalised(f"Wald {reference.joint_name}, crude")
        rows.append((how, name, df, *map(float, reference.joint(chi_square, df))))
    return Table.from_rows(("test", "term", "df", "statistic", "p_value"), rows, "Tests", [footer])
