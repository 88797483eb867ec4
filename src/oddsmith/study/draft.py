"""Drafting a plan from the inspection of a data set, with the reason for each choice."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.data.columns import Factor
from oddsmith.data.frame import Frame
from oddsmith.design.basis import find_basis
from oddsmith.errors import DataError, OptionError, check_choice
from oddsmith.fitting.candidates import Terms
from oddsmith.fitting.estimate import fit_model
from oddsmith.formula.groupings import grouping_inputs
from oddsmith.formula.parser import names_for, parse_expression, parse_variable
from oddsmith.frame.spec import Options
from oddsmith.frame.subjects import gather
from oddsmith.frame.training import Training, prepare
from oddsmith.inspection.finding import Finding
from oddsmith.inspection.inspect import Overview, overview
from oddsmith.inspection.variables import Variable
from oddsmith.models.kind import Ability
from oddsmith.selection.criteria import Search
from oddsmith.selection.hierarchy import kept_terms
from oddsmith.selection.stepwise import Stepping, stepwise
from oddsmith.study.description import limiting_size
from oddsmith.study.plan_text import Draft, written

_MOST_LEVELS = 20
_LEAST_COMPLETE = 0.5
_SETTINGS = {
    "title",
    "question",
    "goal",
    "seed",
    "data",
    "outcome",
    "event_label",
    "exposure",
    "groups",
    *Options.__annotations__,
}
_LEFT_OUT = {
    "id",
    "date",
    "constant",
    "duplicate",
    "leak",
    "unreadable",
    "repeated subjects",
    "matched sets",
    "follow-up",
}


def draft(frame: Frame, settings: Mapping[str, Any], settle_event: bool = False) -> str:
    """The text of a plan. `settings` are keys that the user has given, and include the outcome.

    With `settle_event`, an outcome such as 1/2 takes its rarer value, for the user to check.
    """
    plan = Draft(
        {"goal": "explanation"} | {k: v for k, v in settings.items() if v not in (None, (), [])}
    )
    for key in plan.settings.keys() - _SETTINGS:
        raise OptionError(f"{key}= needs a plan. Draft one with oddsmith init, and edit it.")
    check_choice("goal", plan.settings["goal"], ("explanation", "prediction"))
    outcome, names = plan.settings["outcome"], names_for(frame, {})
    if not settle_event:
        gather(plan.spec(""), names, parse_variable(outcome, names))
    seen = overview(frame, outcome, plan.spec(""))
    for finding in (f for f in seen.found if f.kind == "outcome"):
        if seen.y is None:
            raise DataError(finding.text)
        plan.choices.append(
            f"The event is taken to be {seen.subjects.outcome.description}, the rarer value. "
            "Check this."
        )
    if seen.subjects.outcome.event is not None and not seen.subjects.outcome.grouped:
        plan.settings["event"] = seen.subjects.outcome.event
    wanted = [seen.variable(name).name for name in plan.settings.get("exposure", ())]
    _choose_columns(plan, seen, wanted)
    if plan.derive:  # Cleaning can change what is missing.
        seen = overview(frame, outcome, plan.spec(""))
        plan.predictors = [seen.variable(variable.name) for variable in plan.predictors]
    _limit_missing(plan, seen, wanted)
    while True:
        right = " + ".join(["1", *(x.node.text for x in plan.predictors), *plan.groups])
        training = prepare(plan.spec(f"{seen.subjects.outcome.node.text} ~ {right}"), frame)
        if not _drop_redundant(plan, training, wanted):
            break
    _choose_method(plan, training, kept_terms(training, wanted))
    return written(plan, frame, wanted)


def _choose_columns(plan: Draft, seen: Overview, wanted: Sequence[str]) -> None:
    groups = parse_expression(" + ".join(["1", *plan.groups]), names_for(seen.subjects.frame, {}))
    grouping = grouping_inputs(groups)
    for variable in (x for x in seen.described if grouping.isdisjoint(x.node.inputs)):
        findings = [finding for finding in seen.found if finding.variable == variable.name]
        barring = [f for f in findings if f.kind in _LEFT_OUT and f.term is None]
        if barring and variable.name not in wanted:
            _set_aside(plan, variable, barring[0])
        elif _has_only_tiny_levels(variable) and variable.name not in wanted:
            plan.choices.append(
                f"Left out {variable.name}: its {variable.distinct:,} levels are too many and too "
                "small to estimate."
            )
        else:
            if (term := _term(plan, variable, findings)) != variable.node.text:
                plan.derive[variable.name] = term
            plan.predictors.append(variable)


def _set_aside(plan: Draft, variable: Variable, finding: Finding) -> None:
    names_clusters = finding.kind == "repeated subjects" and not (variable.missing or plan.groups)
    verdict = "Left out"
    if names_clusters and "cluster" not in plan.settings:
        plan.settings["cluster"], verdict = variable.name, "Errors allow for clustering by"
    plan.choices.append(f"{verdict} {variable.name}: {_reason(variable, finding)}")


def _reason(variable: Variable, finding: Finding) -> str:
    """The report repeats it, so it quotes no cell, which might be about one person."""
    column = variable.column
    if finding.kind != "unreadable":
        return finding.text
    if isinstance(column, Factor) and column.codebook:
        return f"Only some values of {variable.name} have labels."
    if isinstance(column, Factor) and column.problem_in != "values":
        return f"Some labels of {variable.name} differ only in {column.problem_in}."
    return f"{variable.name} cannot be read as it stands; oddsmith inspect names the cells."


def _level_sizes(variable: Variable) -> Array:
    """From the largest down; none unless it is a factor of three or more levels."""
    if not isinstance(variable.column, Factor) or variable.sizes is None or variable.distinct <= 2:
        return np.zeros(0)
    return np.sort(variable.sizes)[::-1]


def _has_only_tiny_levels(variable: Variable) -> bool:
    sizes = _level_sizes(variable)
    common = sizes[:_MOST_LEVELS]
    return bool(variable.distinct > 8 and common[common >= 10].sum() < 0.5 * sizes.sum())


def _term(plan: Draft, variable: Variable, findings: Sequence[Finding]) -> str:
    """How a column enters, with the reason for each change added to the plan's choices."""
    term, sizes = variable.node.text, _level_sizes(variable)
    for finding in (f for f in findings if f.term and f.kind != "sparse levels"):
        term = str(finding.term)
        plan.choices.append(f"{_reason(variable, finding)} It enters as {term}.")
    if len(sizes) and (variable.distinct > _MOST_LEVELS or np.count_nonzero(sizes < 5) > 1):
        term = f"lump({term}, {10 if sizes[1] >= 10 else 5}, n = {_MOST_LEVELS})"
        plan.choices.append(f"The rare levels of {variable.name} are pooled as Other.")
    is_number = variable.lowest is not None
    if variable.kind == "binary" and is_number and variable.figures[2:5:2] != (0, 1):
        term = f"factor({term})"
    return term


def _limit_missing(plan: Draft, seen: Overview, wanted: Sequence[str]) -> None:
    """Drop the emptiest columns until half of the rows, and of each outcome, are complete."""
    known = ~np.isnan(seen.subjects.y)
    groups = [] if seen.y is None else [seen.y == 1, seen.y == 0]
    while gappy := [v for v in plan.predictors if v.missing and v.name not in wanted]:
        complete = ~np.any([v.gaps for v in plan.predictors if v.missing], axis=0)
        overall = np.asarray(complete)[known].mean()
        if overall >= _LEAST_COMPLETE and all(
            np.asarray(complete)[rows].sum() >= rows.sum() * _LEAST_COMPLETE / 2 for rows in groups
        ):
            return
        worst = max(gappy, key=lambda variable: variable.missing)
        plan.predictors.remove(worst)
        plan.derive.pop(worst.name, None)
        plan.choices.append(
            f"Left out {worst.name}: it is missing in {text.percent(worst.gaps.mean())} of rows, "
            "and keeping it would leave too few complete ones."
        )


def _drop_redundant(plan: Draft, training: Training, wanted: Sequence[str]) -> bool:
    """Of columns that determine each other, as nested factors do, drop the widest."""
    design = training.design
    for null in find_basis(training.rows.matrix).null.T if design.width < training.n / 2 else ():
        tied = [term for term, columns in design.columns.items() if null[columns].any()]
        free = [term for term in reversed(tied) if term[0] not in wanted]
        if free:
            (name,) = max(free, key=lambda term: len(design.columns[term]))
            others = text.listing(term[0] for term in tied if term[0] != name)
            plan.predictors = [variable for variable in plan.predictors if variable.name != name]
            why = f"it overlaps exactly with {others}" if others else "it is constant"
            plan.choices.append(f"Left out {name}: in the complete rows {why}.")
            return True
    return False


def _choose_method(plan: Draft, training: Training, keep: Terms) -> None:
    training.require_varied_outcome()
    (size, who), parameters = (
        limiting_size(training),
        training.parameters.count - training.parameters.base,
    )
    per = f"There are {size:,.0f} {who} for {text.counted(parameters, 'parameter')}"
    predicting, robust = plan.settings["goal"] == "prediction", training.is_robust
    can_shrink = training.kind.can(Ability.PENALTY)
    if (
        predicting
        and can_shrink
        and size < 10 * parameters
        and len(keep) < len(training.design.terms)
    ):
        plan.selection = {"method": "lasso"}
        plan.choices.append(
            f"{per}, too few for an ordinary fit, so the lasso shrinks and selects."
        )
        return
    if (size < 5 * parameters or len(training.design.terms) > 30) and len(
        training.design.terms
    ) > len(keep) + 3:
        criterion = "p_value" if robust else "bic"
        plan.selection = {"method": "stepwise", "direction": "forward", "criterion": criterion}
        plan.choices.append(
            f"{per}. That is more than can be estimated and read well, so forward selection picks "
            "among them. The result is exploratory."
        )
        fit = stepwise(training, Search(criterion, keep), Stepping("forward"))
        costly = [
            v
            for v in plan.predictors
            if v.name not in fit.terms and v.missing > 0.05 * len(v.column)
        ]
        if costly:
            plan.predictors = [variable for variable in plan.predictors if variable not in costly]
            names = text.listing(variable.name for variable in costly)
            plan.choices.append(
                f"Left out {names}: a first search passed over them, and their missing values "
                "would cost rows."
            )
    else:
        plan.choices.append(f"{per}. Every predictor stays in the model, with no selection.")
        fit = fit_model(training)
    if (
        not robust
        and "firth" in training.kind.methods
        and "method" not in plan.settings
        and (fit.separated or size < 5 * (fit.design.width - 1))
    ):
        plan.settings["method"] = "firth"
        why = (
            "The data are separated, so maximum likelihood has no finite answer"
            if fit.separated
            else "Events are few, so maximum likelihood would exaggerate"
        )
        plan.choices.append(f"{why}; Firth's method is used.")
