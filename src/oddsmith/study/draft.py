"""Drafting a plan from the inspection of a data set, with the reason for each choice."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from oddsmith import text
from oddsmith.data.columns import Factor
from oddsmith.data.frame import Frame
from oddsmith.data.options import ReadOptions
from oddsmith.design.basis import find_basis
from oddsmith.design.spec import Spec
from oddsmith.design.subjects import gather
from oddsmith.design.training import Training, prepare
from oddsmith.errors import DataError, OptionError, check_choice
from oddsmith.fitting.estimate import check_outcome_varies, fit_model
from oddsmith.formula.parser import names_for, parse_variable
from oddsmith.inference.candidates import Terms
from oddsmith.inspection.inspect import Survey, survey
from oddsmith.inspection.variables import Variable
from oddsmith.selection.criteria import Search
from oddsmith.selection.hierarchy import kept_terms
from oddsmith.selection.stepwise import Stepping, stepwise

_MOST_LEVELS = 20
_LEAST_COMPLETE = 0.5
_SETTINGS = {
    "title",
    "question",
    "goal",
    "design",
    "prevalence",
    "seed",
    "data",
    "outcome",
    "event",
    "event_label",
    "where",
    "weights",
    "sampling_weights",
    "cluster",
    "method",
    "exposure",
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


@dataclass
class _Draft:
    settings: dict[str, Any]
    predictors: list[Variable] = field(default_factory=list)
    derive: dict[str, str] = field(default_factory=dict)
    choices: list[str] = field(default_factory=list)
    selection: dict[str, Any] | None = None

    def spec(self, formula: str) -> Spec:
        given = {k: v for k, v in self.settings.items() if k in Spec.__annotations__}
        return Spec(formula, **{**given, "method": "ml"}, derive=self.derive)


def draft(frame: Frame, settings: Mapping[str, Any], settle_event: bool = False) -> str:
    """The text of a plan. `settings` are keys that the user has given, and include the outcome.

    With `settle_event`, an outcome such as 1/2 takes its rarer value, for the user to check.
    """
    plan = _Draft(
        {"goal": "explanation"} | {k: v for k, v in settings.items() if v not in (None, (), [])}
    )
    for key in plan.settings.keys() - _SETTINGS:
        raise OptionError(f"{key}= needs a plan. Draft one with oddsmith init, and edit it.")
    check_choice("goal", plan.settings["goal"], ("explanation", "prediction"))
    outcome, names = plan.settings["outcome"], names_for(frame, {})
    if not settle_event:
        gather(plan.spec(""), names, parse_variable(outcome, names))
    seen = survey(frame, outcome, plan.spec(""))
    if seen.y is None:
        raise DataError(next(finding.text for finding in seen.found if finding.kind == "outcome"))
    if any(finding.kind == "outcome" for finding in seen.found):
        plan.choices.append(
            f"The event is taken to be {seen.subjects.outcome.description}, the rarer value. "
            "Check this."
        )
    if not seen.subjects.outcome.grouped:
        plan.settings["event"] = seen.subjects.outcome.event
    wanted = [seen.variable(name).name for name in plan.settings.get("exposure", ())]
    _choose_columns(plan, seen, wanted)
    if plan.derive:  # Cleaning can change what is missing.
        seen = survey(frame, outcome, plan.spec(""))
        plan.predictors = [seen.variable(variable.name) for variable in plan.predictors]
    _limit_missing(plan, seen, wanted)
    while True:
        right = " + ".join(variable.node.text for variable in plan.predictors) or "1"
        training = prepare(plan.spec(f"{seen.subjects.outcome.node.text} ~ {right}"), frame)
        if not _drop_redundant(plan, training, wanted):
            break
    _choose_method(plan, training, kept_terms(training, wanted))
    return _written(plan, frame, wanted)


def _choose_columns(plan: _Draft, seen: Survey, wanted: Sequence[str]) -> None:
    for variable in seen.described:
        name, typed = variable.name, variable.node.text
        own = [finding for finding in seen.found if finding.variable == name]
        barring = [f for f in own if f.kind in _LEFT_OUT and f.term is None and name not in wanted]
        if barring:
            clusters = (
                barring[0].kind == "repeated subjects"
                and "cluster" not in plan.settings
                and not variable.missing
            )
            if clusters:
                plan.settings["cluster"] = name
            plan.choices.append(
                f"{'Errors allow for clustering by' if clusters else 'Left out'} {name}: "
                f"{barring[0].text.split('. Correct the data')[0].rstrip('.')}."
            )
            continue
        term = typed
        for finding in (f for f in own if f.term and f.kind != "sparse levels"):
            term = str(finding.term)
            plan.choices.append(f"{finding.text} It enters as {term}.")
        if (
            isinstance(variable.column, Factor)
            and variable.sizes is not None
            and variable.distinct > 2
        ):
            common = np.sort(variable.sizes)[::-1][:_MOST_LEVELS]
            if (
                common[common >= 10].sum() < 0.5 * variable.sizes.sum()
                and variable.distinct > 8
                and name not in wanted
            ):
                plan.choices.append(
                    f"Left out {name}: its {variable.distinct:,} levels are too many and too "
                    "small to estimate."
                )
                continue
            if variable.distinct > _MOST_LEVELS or np.count_nonzero(variable.sizes < 5) > 1:
                term = f"lump({term}, {10 if common[1] >= 10 else 5}, n = {_MOST_LEVELS})"
                plan.choices.append(f"The rare levels of {name} are pooled as Other.")
        if (
            variable.kind == "binary"
            and variable.lowest is not None
            and variable.figures[2:5:2] != (0, 1)
        ):
            term = f"factor({term})"
        if term != typed:
            plan.derive[name] = term
        plan.predictors.append(variable)


def _limit_missing(plan: _Draft, seen: Survey, wanted: Sequence[str]) -> None:
    """Drop the emptiest columns until half of the rows, and of each outcome, are complete."""
    assert seen.y is not None
    groups = [seen.y == 1, seen.y == 0]
    while gappy := [v for v in plan.predictors if v.missing and v.name not in wanted]:
        complete = ~np.any([v.gaps for v in plan.predictors if v.missing], axis=0)
        overall = np.asarray(complete)[groups[0] | groups[1]].mean()
        if overall >= _LEAST_COMPLETE and all(
            np.asarray(complete)[rows].mean() >= _LEAST_COMPLETE / 2 for rows in groups
        ):
            return
        worst = max(gappy, key=lambda variable: variable.missing)
        plan.predictors.remove(worst)
        plan.derive.pop(worst.name, None)
        plan.choices.append(
            f"Left out {worst.name}: it is missing in {text.percent(worst.gaps.mean())} of rows, "
            "and "
            "keeping it would leave too few complete ones."
        )


def _drop_redundant(plan: _Draft, training: Training, wanted: Sequence[str]) -> bool:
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


def _choose_method(plan: _Draft, training: Training, keep: Terms) -> None:
    check_outcome_varies(training)
    share, parameters = training.rows.mean_outcome, training.design.width - 1
    rarer = training.n * min(share, 1 - share)
    per = (
        f"There are {rarer:,.0f} subjects with the rarer outcome for "
        f"{text.counted(parameters, 'parameter')}"
    )
    predicting, robust = plan.settings["goal"] == "prediction", training.spec.robust
    if predicting and rarer < 10 * parameters and len(keep) < len(training.design.terms):
        plan.selection = {"method": "lasso"}
        plan.choices.append(
            f"{per}, too few for an ordinary fit, so the lasso shrinks and selects."
        )
        return
    if (rarer < 5 * parameters or len(training.design.terms) > 30) and len(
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
        and "method" not in plan.settings
        and (fit.separated or rarer < 5 * (fit.design.width - 1))
    ):
        plan.settings["method"] = "firth"
        why = (
            "The data are separated, so maximum likelihood has no finite answer"
            if fit.separated
            else "Events are few, so maximum likelihood would exaggerate"
        )
        plan.choices.append(f"{why}; Firth's method is used.")


def _step(variable: Variable) -> float | None:
    """A round change that is large enough to read an odds ratio for."""
    spread = variable.figures[1]
    if variable.kind != "number" or not 0 < spread < math.inf or 0.3 <= spread < 8:
        return None
    if spread < 0.3 and variable.lowest is not None and (variable.lowest[0] % 1 == 0).all():
        return None
    return float(10.0 ** math.floor(math.log10(spread * 1.25)))


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        return (
            "{ "
            + ", ".join(f"{_key(k)} = {toml_value(v)}" for k, v in value.items() if v is not None)
            + " }"
        )
    if isinstance(value, list | tuple):
        items = [toml_value(item) for item in value]
        inline = f"[{', '.join(items)}]"
        return (
            inline
            if len(inline) < 80
            else "[\n" + "".join(f"    {item},\n" for item in items) + "]"
        )
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)


def toml_lines(content: Mapping[str, Any]) -> list[str]:
    return [
        f"{_key(key)} = {toml_value(value)}" for key, value in content.items() if value is not None
    ]


def _written(plan: _Draft, frame: Frame, wanted: Sequence[str]) -> str:
    settings = plan.settings

    def line(key: str, example: Any, comment: str) -> str:
        given = (
            f"{key} = {toml_value(settings[key])}"
            if key in settings
            else f"# {key} = {toml_value(example)}"
        )
        return f"{given}  # {comment}"

    reading = {k: v for k, v in asdict(frame.options).items() if v != getattr(ReadOptions(), k)}
    described = {
        v.name: {"label": frame.variable_labels.get(v.name, v.name), "step": _step(v)}
        for v in plan.predictors
    }
    settings["exposure"] = wanted
    sections = [
        "# An oddsmith analysis plan. Edit it, then run: oddsmith analyze PLAN.toml",
        line("title", "", "Heads the report."),
        line("question", "", "The research question, in a sentence."),
        line(
            "goal",
            "",
            'Or "prediction", which adds validation, a cut-off and a saved model.'
            if settings["goal"] == "explanation"
            else 'Or "explanation".',
        ),
        line("design", "cohort", 'Or "cross-sectional", "trial" or "case-control".'),
        line("prevalence", 0.05, "Restores risks to a case-control study."),
        f"seed = {settings.get('seed', 0)}",
        "",
        line("data", "study.csv", "Relative to this file."),
        line("outcome", "", "A column, or an expression."),
        line("event", "yes", "The value that is modelled."),
        line("event_label", "death", "What the report calls it."),
        line("where", "age >= 18", "A row filter."),
        line("weights", "count", "The subjects in each row."),
        line("sampling_weights", "weight", "Weights of any other kind."),
        line("cluster", "hospital", "Groups of rows that are not independent."),
        line("method", "firth", 'Or "ml", the default.'),
        "",
        "# Terms are written as in a formula. Selection never drops the first three kinds.",
        line("exposure", [], "What the question is about."),
        "confounders = []",
        "keep = []",
        "predictors = "
        f"{toml_value([v.node.text for v in plan.predictors if v.name not in wanted])}",
        "",
        "# What was decided in drafting this plan. The report repeats it, so keep it true.",
        f"choices = {toml_value(plan.choices)}",
        *(["", "[read]", *toml_lines(reading)] if reading else []),
        "",
        '[variables]  # Each may have a label, a unit such as "years", and the step of its odds '
        "ratio.",
        *toml_lines(described),
        "",
        '[derive]  # Such as: bmi = "weight / height^2"',
        *toml_lines(plan.derive),
        "",
        '[models]  # Named models to compare, such as: simple = "age + sex"',
        "",
        *(
            ["[selection]", *toml_lines(plan.selection)]
            if plan.selection
            else [
                "# [selection]",
                '# method = "stepwise"  # Or "best-subset", "lasso", "ridge" or "elastic-net".',
                '# criterion = "aic"',
            ]
        ),
        "",
        "# [validation]  # Always run when the goal is prediction.",
        '# method = "bootstrap"  # Or "cv" or "split".',
        "",
        "# [costs]  # They set the cut-off.",
        "# false_positive = 1",
        "# false_negative = 5",
    ]
    return "\n".join(sections) + "\n"
