"""What the outcome was. Counts are never weighted; under sampling weights, shares and means are."""

import numpy as np

from oddsmith import text
from oddsmith.arrays import product
from oddsmith.effects.prevalence import weighted_shares
from oddsmith.inspection.inspect import level_sizes
from oddsmith.models.kind import Ability
from oddsmith.study.description import mean_outcome
from oddsmith.study.run import Results
from oddsmith.table import Table


def in_brief(results: Results) -> str:
    """For the summary."""
    scope, name, of = results.scope, results.wording.outcome(results.model), results.headcount
    if scope.outcome.levels:
        pairs = zip(scope.outcome.levels, level_sizes(scope.subjects), strict=True)
        counts = text.listing((f"{level} ({size:,.0f})" for level, size in pairs), 12)
        raw = " These counts are not weighted." * _is_weighted(results)
        order = ", from lowest to highest," * _is_ordered(results)
        return f"Among {of}, the levels of {name} were{order} {counts}.{raw}"
    if scope.outcome.event is None:
        return f"Among {of}, {name} had {_mean(results)}."
    return (
        f"Of {of}, {scope.events:,.0f}{_share(results)} had the event, {name}.{_weighted(results)}"
    )


def in_full(results: Results) -> str:
    """For the description of the data."""
    scope, outcome, of = results.scope, results.scope.outcome, results.headcount
    if outcome.levels:
        levels = f"{len(outcome.levels)} {'ordered ' * _is_ordered(results)}levels"
        return f"The outcome is {outcome.description}, which has {levels} in the {of} analysed."
    if outcome.event is None:
        return f"The outcome is {outcome.description}, with {_mean(results)} in the {of} analysed."
    return (
        f"The event is {outcome.description}, which {scope.events:,.0f} of the {of} analysed "
        f"had{_share(results)}.{_weighted(results)}"
    )


def by_level(results: Results) -> Table:
    scope, notes = results.scope, ["From lowest to highest."] * _is_ordered(results)
    sizes = level_sizes(scope.subjects)
    shares = {"share": [text.percent(size / scope.n) for size in sizes]}
    if _is_weighted(results):
        shares = {"Weighted share": weighted_shares(scope)}
        notes.append("The counts are not weighted.")
    columns = {"level": list(scope.outcome.levels), "n": sizes.astype(int), **shares}
    return Table(columns, f"Levels of {results.wording.outcome(results.model)}", notes)


def _is_ordered(results: Results) -> bool:
    return not results.model.can(Ability.UNORDERED)


def _is_weighted(results: Results) -> bool:
    return results.scope.subjects.sampling is not None


def _share(results: Results) -> str:
    share = text.percent(results.scope.events / results.scope.n)
    return "" if _is_weighted(results) else f" ({share})"


def _weighted(results: Results) -> str:
    if not _is_weighted(results):
        return ""
    (share,) = weighted_shares(results.scope)
    return f" Those counts are not weighted; the weighted share is {share}."


def _mean(results: Results) -> str:
    subjects = results.scope.subjects
    mean, n = mean_outcome(subjects), results.scope.n
    squares = np.average(
        (subjects.y - mean) ** 2, weights=product(subjects.counts, subjects.sampling)
    )
    sd = np.sqrt(squares * n / max(n - 1, 1))
    weighted = "weighted " * _is_weighted(results)
    return f"a {weighted}mean of {text.short(mean, 3)} ({weighted}SD {text.short(sd, 3)})"
