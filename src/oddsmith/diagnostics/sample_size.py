"""Whether there are enough subjects for the parameters."""

import math

from scipy import special

from oddsmith import text
from oddsmith.diagnostics.check import Check, Status, nothing_to_test
from oddsmith.errors import check_fraction
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.inference.submodels import supremum
from oddsmith.model import Model
from oddsmith.models.kind import Ability
from oddsmith.table import Table


def sample_size(model: Model, r_squared: float | None = None) -> Check:
    """Subjects and events per parameter, and Riley's criteria for a prediction model.

    `r_squared` is the Cox-Snell R² that Riley's criteria anticipate; by default the model's own,
    shrunk for optimism. After a search, the model of all the candidates counts.
    """
    statistics, title = model.statistics, "Sample size"
    largest = model.training if model.estimator.shrinks else model.scope
    fitted = statistics.parameters - model.parameters.base
    parameters = fitted
    if largest is not None or model.estimator.shrinks:
        parameters = (largest or model).parameters.count - model.parameters.base
    if not parameters:
        return nothing_to_test(title, "The model has only an intercept.")
    n, notes = statistics.n, []
    needed = {"15 subjects per parameter": 15.0 * parameters}
    has_events = not math.isnan(statistics.events)
    rarer = (
        statistics.events if model.event is None else min(statistics.events, n - statistics.events)
    )
    if has_events:
        needed["10 events per parameter"] = 10 * parameters * n / rarer
    basic = max(needed.values())
    if model.can(Ability.BINARY):
        share = statistics.events / n
        ceiling = -math.expm1(-2 * float(special.entr([share, 1 - share]).sum()))
        if r_squared is None:
            r_squared = _anticipated(model, largest, parameters) or 0.15 * ceiling
        check_fraction("r_squared", r_squared)
        r_squared = min(r_squared, ceiling)
        for name, shrinkage in (
            ("shrinkage of 10% at most", 0.9),
            ("optimism in R-squared of 0.05 at most", r_squared / (r_squared + 0.05 * ceiling)),
        ):
            needed[f"Riley: {name}"] = parameters / (
                (shrinkage - 1) * math.log1p(-r_squared / shrinkage)
            )
        needed["Riley: overall risk within 0.05"] = (1.96 / 0.05) ** 2 * share * (1 - share)
        notes.append(
            "Riley's criteria are for prediction models, and assume a Cox-Snell R-squared of "
            f"{r_squared:.3f}."
        )
    per = f"{text.short(n / parameters, 3)} subjects"
    if has_events:
        per += (
            f" and {text.short(rarer / parameters, 3)} "
            f"{'events' if rarer == statistics.events else 'non-events'}"
        )
    verdict = (
        f"There are {per} for each of "
        f"{text.counted(parameters, 'candidate parameter' if parameters > fitted else 'parameter')}"
    )
    status: Status = "ok" if n >= basic else "caution" if n >= basic / 2 else "problem"
    verdict += (
        ", which is enough." if status == "ok" else ", which is few: estimates may be exaggerated."
    )
    if n < max(needed.values()) > basic:
        verdict += (
            " For a prediction model, Riley's criteria ask for "
            f"{math.ceil(max(needed.values())):,} subjects."
        )
    rows = [(name, math.ceil(size - 1e-9), n, n >= size - 1e-9) for name, size in needed.items()]
    return Check(
        Table.from_rows(("criterion", "needed", "n", "met"), rows, title, [*notes, model.footer]),
        status,
        verdict,
    )


def _anticipated(model: Model, largest: ModelFrame | None, parameters: int) -> float | None:
    """None if half of the fit or more may be chance, which leaves little to go by."""
    statistics = model.statistics
    if math.isnan(statistics.cox_snell_r2):
        return None
    deviance = statistics.deviance
    if largest is not None and parameters < statistics.n / 2:
        deviance = float(largest.deviance(supremum(largest.rows).value))
    ratio = statistics.null_deviance - deviance
    if ratio < 2 * parameters:
        return None
    return -math.expm1(-ratio / statistics.n) * (1 - parameters / ratio)
