"""Summaries of a column, and scaling by them. Each keeps its value from the training data."""

from collections.abc import Callable

from oddsmith.arrays import Array, mean_and_sd, quantiles
from oddsmith.formula.context import Call
from oddsmith.formula.values import MisuseError, Value, number_list, numeric_column


def _summary(compute: Callable[[Array, Array | None], float]) -> Callable[..., Value]:
    def apply(call: Call, x: Value, *, na_rm: Value = True) -> Value:
        return call.remember(lambda: float(compute(*call.training(numeric_column(x)))))

    return apply


def quantile(call: Call, x: Value, probs: Value = None, *, na_rm: Value = True) -> Value:
    wanted = [0, 0.25, 0.5, 0.75, 1] if probs is None else number_list(probs, "probs")
    if not all(0 <= share <= 1 for share in wanted):
        raise MisuseError("probs must lie between 0 and 1.")

    def learn() -> Value:
        values, counts = call.training(numeric_column(x))
        found: Value = quantiles(values, wanted[0] if len(wanted) == 1 else wanted, counts).tolist()
        return found

    return call.remember(learn)


def scale(call: Call, x: Value, center: Value = True, scale: Value = True) -> Value:
    values = numeric_column(x)

    def learn() -> dict[str, float]:
        known, counts = call.training(values)
        mean, sd = mean_and_sd(known, counts)
        shift = mean * center if isinstance(center, bool) else number_list(center, "center")[0]
        if not isinstance(scale, bool):
            return {"center": shift, "scale": number_list(scale, "scale")[0]}
        # As in R, the spread is taken about whatever was subtracted.
        total = len(known) if counts is None else float(counts.sum())
        spread = (sd**2 + (mean - shift) ** 2 * total / max(total - 1, 1)) ** 0.5
        return {"center": shift, "scale": spread if scale and known.min() < known.max() else 1.0}

    state = call.remember(learn)
    return call.checked((values - state["center"]) / state["scale"], values)


def center(call: Call, x: Value, at: Value = True) -> Value:
    return scale(call, x, at, False)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "mean": _summary(lambda values, counts: mean_and_sd(values, counts)[0]),
    "sd": _summary(lambda values, counts: mean_and_sd(values, counts)[1]),
    "median": _summary(lambda values, counts: float(quantiles(values, 0.5, counts))),
    "min": _summary(lambda values, _: values.min()),
    "max": _summary(lambda values, _: values.max()),
    "quantile": quantile,
    "scale": scale,
    "center": center,
}
