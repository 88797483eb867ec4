"""A plain sentence for each effect. Odds stay odds, and association stays association."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from oddsmith import text
from oddsmith.effects.comparisons import Comparison
from oddsmith.effects.ratios import Effects, on_effect_scale
from oddsmith.inference import profiles
from oddsmith.model import Model


@dataclass(frozen=True)
class Wording:
    """The reader's words for variables and their units, and for the event."""

    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    event: str | None = None

    def name(self, model: Model, label: str) -> str:
        node = model.design.nodes.get(label)
        while node is not None and label not in self.labels and node.is_call(*_SAME_MEANING):
            node = node.children[0]
            label = node.label
        return self.labels.get(label, label)

    def amount(self, label: str, shown: str) -> str:
        unit = self.units.get(label, "")
        return f"{shown}{'' if unit in ('', '%') else ' '}{unit}"

    def outcome(self, model: Model) -> str:
        return self.event or model.outcome.description


_SAME_MEANING = (
    "factor",
    "as.factor",
    "relevel",
    "lump",
    "lower",
    "tolower",
    "recode",
    "cut",
    "bins",
    "na_if",
)


def effect_sentences(
    model: Model, effects: Effects, wording: Wording, adjustment: bool = True
) -> list[str]:
    return [
        effect_sentence(model, effects, i, wording, adjustment)
        for i, comparison in enumerate(effects.comparisons)
        if comparison.kind != "reference"
    ]


def effect_sentence(
    model: Model, effects: Effects, i: int, wording: Wording, adjustment: bool = True
) -> str:
    comparison, found = effects.comparisons[i], effects.found
    estimate, low, high = (
        float(on_effect_scale(model, x[i])) for x in (found.estimate, found.low, found.high)
    )
    subject, against = _contrast(model, comparison, wording)
    where = text.listing(
        _setting(model, name, value, wording) for name, value in comparison.at.items()
    )
    opening = f"Among those with {where}, {subject[0].lower()}{subject[1:]}" if where else subject
    if math.isnan(estimate):
        return f"{opening}{against} has an effect that these data cannot determine."
    measure, null = model.family.ratio_name or "difference", float(bool(model.family.ratio_name))
    quantity = {"binomial": "odds of {}", "poisson": "rate of {}", "gaussian": "mean {}"}[
        model.spec.family
    ]
    quantity = quantity.format(wording.outcome(model))
    limits = ""
    if not math.isnan(low):
        limits = (
            f", {100 * effects.level:g}% CI {text.effect(low, null)} to {text.effect(high, null)}"
        )
    figures = f"({measure} {text.effect(estimate, null)}{limits})"
    adjusted = _adjustment(model, comparison, wording) if adjustment else ""
    if math.isinf(found.estimate[i]):
        direction = "higher" if found.estimate[i] > 0 else "lower"
        return (
            f"{opening}{against} is associated with {direction} {quantity} in this sample, by an amount "
            f"that has no finite estimate because the data are separated {figures}{adjusted}."
            + _doubt(low, high, null, quantity)
        )
    size = _size(estimate, quantity, bool(null))
    if low <= null <= high:
        return (
            f"{opening}{against} has an estimated {measure} of {text.effect(estimate, null)} for "
            f"{wording.outcome(model)} ({limits[2:]}){adjusted}.{_doubt(low, high, null, quantity)}"
        )
    return f"{opening}{against} is associated with {size} {figures}{adjusted}."


def _contrast(model: Model, comparison: Comparison, wording: Wording) -> tuple[str, str]:
    label, name = comparison.predictor, wording.name(model, comparison.predictor)
    if comparison.kind == "component":
        return f"Each unit of {comparison.label}", ""
    if (
        comparison.kind == "step"
        and model.summaries[label].quartiles[::4] == (0, comparison.high)
        and model.summaries[label].two_valued
    ):
        return f"Having {name} = {text.short(comparison.high)}", ", compared with 0,"
    if comparison.kind == "step":
        unit = wording.units.get(label) or ("days" if model.summaries[label].kind == "date" else "")
        size = text.short(abs(comparison.high))
        amount = (
            f"{size}{'' if unit == '%' else ' '}{unit}"
            if unit
            else f"{size} unit{'s' * (size != '1')}"
        )
        return f"Each {'increase' if comparison.high > 0 else 'decrease'} of {amount} in {name}", ""
    low = wording.amount(label, profiles.shown(model, label, comparison.low))
    return f"Having {_setting(model, label, comparison.high, wording)}", f", compared with {low},"


def _setting(model: Model, label: str, value: object, wording: Wording) -> str:
    return f"{wording.name(model, label)} = {wording.amount(label, profiles.shown(model, label, value))}"


def _size(estimate: float, quantity: str, is_ratio: bool) -> str:
    article = "" if quantity.startswith("odds") else "a "
    if not is_ratio:
        return f"a {quantity} that is {text.number(abs(estimate), 3)} {'higher' if estimate > 0 else 'lower'}"
    if estimate >= 2 or estimate < 0.01:
        return f"{text.effect(estimate)} times the {quantity}"
    return f"{article}{_change(estimate)} {quantity}"


def _change(ratio: float) -> str:
    return f"{text.short(100 * abs(ratio - 1), 2)}% {'higher' if ratio > 1 else 'lower'}"


def _doubt(low: float, high: float, null: float, quantity: str) -> str:
    if not low <= null <= high:
        return ""
    if null and low > 0.8 and high < 1.25:
        return (
            f" The data fit anything from {_change(low)} to {_change(high)} {quantity.split()[0]}."
        )
    return f" The interval allows both a lower and a higher {quantity.split()[0]}, so it neither shows an association nor rules one out.".replace(
        "a lower and a higher odds", "lower and higher odds"
    )


def _adjustment(model: Model, comparison: Comparison, wording: Wording) -> str:
    others = [
        x
        for x in profiles.predictors(model.design)
        if x != comparison.predictor and x not in comparison.at
    ]
    if len(others) > 5:
        return f", adjusted for the model's {len(others)} other variables"
    return (
        f", adjusted for {text.listing(wording.name(model, x) for x in others)}" if others else ""
    )
