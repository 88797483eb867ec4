"""Odds ratios, and how far they move under other choices."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.effects import confounding, ratios
from oddsmith.effects.comparisons import Comparison
from oddsmith.model import Model
from oddsmith.plots.forest import forest
from oddsmith.plots.of_model import ModelPlots
from oddsmith.report.document import Block, Bullets, Heading, Paragraph
from oddsmith.report.sections.common import edited, picture, term_name
from oddsmith.report.sentences import effect_sentence, with_limits
from oddsmith.study.run import Results, ranked
from oddsmith.table import Table

_MOST_ROWS, _MOST_SENTENCES = 60, 40
_MOVED = 1.3  # A ratio that changes by this factor deserves a mention.


def odds_ratios(results: Results) -> Iterator[Block]:
    model, effects, wording = results.model, results.effects, results.wording
    if effects is None or not ranked(results):
        return
    listed, found = effects.comparisons, effects.found
    worth = list(dict.fromkeys(listed[i].predictor for i in ranked(results)))
    chosen, shown, paired = _rows_to_show(model, listed, worth)
    labels = [wording.row(model, listed[i], against=i in paired) for i in shown]
    adjusted = ratios.effect_table(model, effects).take(shown)
    crude = (
        None if results.crude is None else confounding.crude_only(model, results.crude[:, shown])
    )
    if len(worth) == 1 and not model.estimator.shrinks and len(model.terms) == 1:
        crude = None

    def cells(table: Table) -> list[str]:
        figures = zip(table["odds_ratio"], table["conf_low"], table["conf_high"], strict=True)
        return [
            "reference" if listed[i].kind == "reference" else with_limits(*x)
            for i, x in zip(shown, figures, strict=True)
        ]

    yield Heading("Odds ratios")
    yield Paragraph(
        "An odds ratio compares odds, which are not risks: when the event is common it lies "
        "further from 1 than the risk ratio does."
    )
    if model.estimator.shrinks:
        columns: dict[str, Any] = {"comparison": labels, "Shrunk odds ratio": cells(adjusted)}
    else:
        both = {} if crude is None else {"Crude (95% CI)": cells(crude)}
        columns = {
            "comparison": labels,
            **both,
            "Adjusted (95% CI)" if both else "Odds ratio (95% CI)": cells(adjusted),
            "p_value": found.p_value[shown],
        }
    notes = [
        adjusted.notes[0],
        *["Crude ratios use the same rows; p values are for the adjusted ones."]
        * (crude is not None),
    ]
    if len(chosen) < len(worth) or len(shown) == _MOST_ROWS:
        notes.append(f"Only the clearest {len(shown)} comparisons are shown.")
    yield Table(columns, f"Odds ratios for {wording.outcome(model)}", notes)
    drawn = Table(adjusted.to_dict() | {"term": labels})
    yield from picture(
        results,
        lambda: forest(drawn, crude),
        "Odds ratios, with 95% intervals where they exist.",
        "A forest plot of the odds ratios in the table above.",
    )
    told = [i for i in shown if listed[i].kind != "reference" and found.estimate[i]][
        :_MOST_SENTENCES
    ]
    yield Bullets(
        [
            *(effect_sentence(model, effects, i, wording) for i in told),
            *interaction_sentences(results),
        ]
    )
    yield from _effect_plots(results, chosen)
    for name, table in zip(results.exposures, results.standardized, strict=False):
        title = f"Standardised risks of {wording.outcome(model)}, by {wording.name(model, name)}"
        yield edited(
            results, table, title, term=[term[len(name) + 1 : -1] for term in table["term"]]
        )


def _rows_to_show(
    model: Model, listed: Sequence[Comparison], predictors: Sequence[str]
) -> tuple[list[str], list[int], set[int]]:
    """The predictors that fit, their comparisons, and those that name their own reference.

    A reference row earns its place only above several levels.
    """
    sizes = np.cumsum([sum(c.predictor == name for c in listed) for name in predictors])
    chosen = list(predictors[: max(int((sizes <= _MOST_ROWS).sum()), 1)])
    levels = model.design.levels
    paired = {i for i, c in enumerate(listed) if c.at or len(levels.get(c.predictor, ())) == 2}
    needless = {i for i in paired if listed[i].kind == "reference"}
    shown = [i for i, c in enumerate(listed) if c.predictor in chosen and i not in needless]
    return chosen, shown[:_MOST_ROWS], paired


def interaction_sentences(results: Results) -> list[str]:
    said = []
    for term, p_value in (item for item in results.p_values.items() if len(item[0]) > 1):
        first, *others = (term_name(results, (label,)) for label in term)
        claim = (
            f"the odds ratio for {first} depends on {text.listing(others)} (test of interaction, "
            f"{text.p_phrase(p_value)})"
        )
        said.append(
            f"There is {'evidence' if p_value < 0.05 else 'no clear evidence'} that {claim}."
        )
    return said


def _effect_plots(results: Results, names: list[str]) -> Iterator[Block]:
    model, wording = results.model, results.wording
    assert results.effects is not None
    labels = {name: wording.titled(model, name) for name in model.design.nodes}
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for comparison in (c for c in results.effects.comparisons if c.at):
        for other in comparison.at:
            first, second = sorted(
                (comparison.predictor, other), key=lambda x: -len(model.summaries[x].counts)
            )
            pairs.setdefault(frozenset((first, second)), (first, second))
    alone = [x for x in names if x in model.summaries and not any(x in pair for pair in pairs)][:9]
    plots = ModelPlots(model, labels, wording.event)
    for first, second in list(pairs.values())[:3]:
        caption = f"Predictions by {wording.name(model, first)} and {wording.name(model, second)}."
        yield from picture(
            results,
            partial(plots.effects, first, second),
            caption,
            f"A chart of the model's {caption.lower()}",
        )
    if alone:
        yield from picture(
            results,
            lambda: plots.each_effect(alone),
            "What the model predicts as each variable changes.",
            "Small charts of the prediction against each variable, with confidence bands.",
        )


def other_choices(results: Results) -> Iterator[Block]:
    found, model = results.sensitivity, results.model
    if found is None or len(found.variants) < 2:
        return
    yield Heading("Sensitivity to other choices")
    moves = movements(results)
    steady = (
        "No odds ratio below changes by a factor of 1.3, or leaves its interval, under these "
        "other reasonable choices."
    )
    yield Bullets(moves) if moves else Paragraph(steady)
    size = 3 if len(found.main) != 4 else 2
    for start in range(0, len(found.main), size):
        columns = {
            "analysis": [v.name for v in found.variants],
            "rows": [v.rows for v in found.variants],
        }
        for k, comparison in list(enumerate(found.main))[start : start + size]:
            cells = [
                with_limits(*v.ratios[k]).replace("not estimable", "–") for v in found.variants
            ]
            title = results.wording.row(model, comparison, against=True)
            columns[title + " " * (title in columns)] = cells
        notes = ["Odds ratio (95% CI)."]
        if any(v.name.startswith("Splines") for v in found.variants):
            notes.append(
                "On a spline, a step is the average between the quartiles, and groups are "
                "compared at their medians."
            )
        yield Table(
            columns,
            "The main odds ratios under other choices" + ", continued" * bool(start),
            [*notes, *found.skipped] if not start else [],
        )


def movements(results: Results) -> list[str]:
    """For each other analysis, its largest change in a main odds ratio, if that is large."""
    if results.sensitivity is None or not results.sensitivity.variants:
        return []
    final, *others = results.sensitivity.variants
    said = []
    for before, variant in zip([final, *others], others, strict=False):
        # Rows that come back once a covariate is gone are judged against that model on the old
        # rows.
        base = (
            before
            if variant.name.endswith("all available rows") and before.name.endswith("same rows")
            else final
        )
        with np.errstate(all="ignore"):
            changes = np.nan_to_num(
                np.abs(np.log(variant.ratios[:, 0] / base.ratios[:, 0])), nan=0, posinf=0
            )
        outside = (variant.ratios[:, 0] < base.ratios[:, 1]) | (
            variant.ratios[:, 0] > base.ratios[:, 2]
        )
        changes[~outside & (changes < np.log(_MOVED))] = 0
        k = int(np.argmax(changes))
        if changes[k]:
            what = results.wording.row(
                results.model, results.sensitivity.main[k], against=True
            ).replace(": ", " ", 1)
            old, new = text.effect(base.ratios[k, 0]), text.effect(variant.ratios[k, 0])
            if base is final:
                said.append(
                    (
                        changes[k],
                        f"The odds ratio for {what} moves from {old} to {new} in another analysis "
                        f"({variant.name}).",
                    )
                )
            else:
                words = (
                    f"the odds ratio for {what} is {old} on the {base.rows:,} complete rows but "
                    f"{new} on the {variant.rows:,} available"
                )
                said.append(
                    (
                        changes[k] + 9,
                        f"{variant.name.partition(', all av')[0]}, {words}, so the complete rows "
                        "may not be typical.",
                    )
                )
    return [sentence for _, sentence in sorted(said, reverse=True)]
