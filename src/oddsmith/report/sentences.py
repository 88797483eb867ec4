"""A plain sentence for each effect. Odds stay odds, and association stays association."""

import math

from oddsmith import text
from oddsmith.data.columns import EVENT_WORDS
from oddsmith.effects.comparisons import Comparison
from oddsmith.effects.ratios import Effects
from oddsmith.inference import reference_grid
from oddsmith.model import Model
from oddsmith.study.wording import Wording

_PRESENCE = ({"yes", "no"}, {"true", "false"}, {"present", "absent"})


def with_limits(ratio: float, low: float, high: float) -> str:
    """Such as "2.72 (1.27 to 5.96)"."""
    if math.isnan(ratio):
        return "not estimable"
    return text.effect(ratio) + (
        "" if math.isnan(low) else f" ({text.effect(low)} to {text.effect(high)})"
    )


def effect_sentence(
    model: Model, effects: Effects, i: int, wording: Wording, adjustment: bool = True
) -> str:
    comparison, found = effects.comparisons[i], effects.found
    ratio, low, high = (
        float(model.effect.shown(x[i])) for x in (found.estimate, found.low, found.high)
    )
    opening = f"Where {wording.where(model, comparison)}, the" if comparison.at else "The"
    odds, (one, other) = f"odds of {wording.outcome(model)}", _sides(model, comparison, wording)
    against = f"{one} rather than {other}" if other else one
    if math.isnan(ratio):
        return f"{opening} data cannot determine the odds ratio {against}."
    adjusted = (
        adjusted_for(model, comparison, wording)
        if adjustment and not model.estimator.shrinks
        else ""
    )
    limits = (
        ""
        if math.isnan(low)
        else f"{100 * effects.level:g}% CI {text.effect(low)} to {text.effect(high)}"
    )
    if low <= 1 <= high and math.isfinite(found.estimate[i]):
        return (
            f"{opening} odds ratio for {wording.outcome(model)} is {text.effect(ratio)} ({limits}) "
            f"{against}{adjusted}. {_doubt(low, high)}"
        )
    if math.isinf(found.estimate[i]):
        direction = "higher" if ratio > 1 else "lower"
        chance = " The interval includes 1, so this could be chance." if low <= 1 <= high else ""
        return (
            f"{opening} {odds} are {direction} in this sample {one}{other and ' than ' + other}, "
            "by an amount that has no finite estimate because the data are "
            f"separated{limits and f' ({limits})'}{adjusted}.{chance}"
        )
    if ratio == 1:
        return f"{opening} penalty leaves no change in the {odds} {against}."
    figures = ", ".join(
        filter(None, [f"odds ratio {text.effect(ratio)}", limits or "a shrunk estimate"])
    )
    if 0.05 < ratio < 2:
        return (
            f"{opening} {odds} are {_change(ratio)} {one}{other and ' than ' + other} "
            f"({figures}){adjusted}."
        )
    return (
        f"{opening} {odds} are {text.effect(ratio)} times as high {one}{other and ' as ' + other} "
        f"({limits or 'shrunk estimate'}){adjusted}."
    )


def _sides(model: Model, comparison: Comparison, wording: Wording) -> tuple[str, str]:
    """The group or change in question, and what it is set against, if that needs saying."""
    label, name = comparison.predictor, wording.name(model, comparison.predictor)
    if comparison.kind == "component":
        return f"for each extra unit of {comparison.label}", ""
    if multiple := wording.multiple(model, comparison):
        return f"for each {multiple}", ""
    if {
        str(comparison.high).lower(),
        str(comparison.low).lower(),
    } in _PRESENCE and label in wording.labels:
        present = str(comparison.high).lower() in EVENT_WORDS
        return (f"with {name}", "without") if present else (f"without {name}", "with")
    if comparison.kind == "step" and not wording.is_indicator(model, comparison):
        change = "increase" if comparison.high > 0 else "decrease"
        return f"for each {change} of {wording.step(model, comparison)} in {name}", ""
    high, low = (wording.value(model, label, x) for x in (comparison.high, comparison.low))
    return f"with {name} = {high}", f"with {name} = {low}" if len(name) < 12 else f"with {low}"


def _change(ratio: float) -> str:
    return f"{text.short(100 * abs(ratio - 1), 2)}% {'higher' if ratio > 1 else 'lower'}"


def _doubt(low: float, high: float) -> str:
    if low > 0.5 and high < 2:
        return f"The data are compatible with odds from {_change(low)} to {_change(high)}."
    return "The interval is wide: it neither shows an association nor rules one out."


def adjusted_for(model: Model, comparison: Comparison, wording: Wording) -> str:
    others = [
        x
        for x in reference_grid.predictors(model.design)
        if x != comparison.predictor and x not in comparison.at
    ]
    if len(others) > 5:
        return f", adjusted for the model's {len(others)} other variables"
    return (
        f", adjusted for {text.listing(wording.name(model, x) for x in others)}" if others else ""
    )
