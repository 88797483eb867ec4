"""From a plan to its final model, and the models that it is compared with."""

from dataclasses import replace
from functools import partial

from oddsmith.data.frame import Frame
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.training import Training, prepare
from oddsmith.errors import PlanError, nearest_hint
from oddsmith.fitting.estimate import fit_model
from oddsmith.formula.parser import names_for, parse_variable
from oddsmith.formula.syntax import quoted_name
from oddsmith.model import Model
from oddsmith.selection.best_subset import best_subset
from oddsmith.selection.criteria import Search, criterion_name
from oddsmith.selection.hierarchy import kept_terms
from oddsmith.selection.penalized import Shrinkage, penalized
from oddsmith.selection.stepwise import Stepping, selected, stepwise
from oddsmith.study.plan import Plan, Selection
from oddsmith.validation.thresholds import with_cutoff


def right_side(plan: Plan, frame: Frame, terms: tuple[str, ...]) -> str:
    """A column's bare name needs no backticks in a plan."""
    typed = (
        quoted_name(x) if x in plan.derive or frame.find(x) else f"({x.split('~')[-1]})"
        for x in terms
    )
    return " + ".join(typed) or "1"


def formula_for(plan: Plan, frame: Frame, terms: tuple[str, ...]) -> str:
    outcome = parse_variable(plan.outcome, names_for(frame, plan.derive))
    return f"{outcome.text} ~ {right_side(plan, frame, terms)}"


def largest_model(plan: Plan, frame: Frame) -> Training:
    """Every term that the plan offers, on the rows that are complete for its named models too."""
    known = [*frame.names, *plan.derive]
    for name in plan.variables:
        if name not in plan.derive and frame.find(name) is None and "(" not in name:
            raise PlanError(
                f"The plan's [variables] describes {name!r}, which is not a "
                f"column.{nearest_hint(name, known)}"
            )
    terms = (*plan.forced, *plan.predictors)
    terms = terms if plan.predictors or not plan.selection else (*terms, *plan.models.values())
    terms = terms or tuple(plan.models.values())
    rows = None
    if plan.models:
        everything = formula_for(plan, frame, (*terms, *plan.models.values()))
        rows = prepare(plan.spec(everything), frame).row_numbers()
    return prepare(plan.spec(formula_for(plan, frame, terms)), frame, rows)


def final_model(plan: Plan, training: Training) -> Model:
    forced = [x if x in training.design.nodes else x.split("~")[-1] for x in plan.forced]
    keep = kept_terms(training, forced) if plan.selection else ()
    model = (
        fit_model(training)
        if plan.selection is None
        else _searched(training, plan.selection, keep, plan.seed)
    )
    if plan.costs is not None:
        return with_cutoff(model, costs=(plan.costs.false_positive, plan.costs.false_negative))
    if plan.cutoff is not None or (plan.goal == "prediction" and model.terms):
        return with_cutoff(model, plan.cutoff or "youden")
    return model


def _searched(
    training: Training, selection: Selection, keep: tuple[tuple[str, ...], ...], seed: int
) -> Model:
    ratios = {"lasso": 1.0, "ridge": 0.0, "elastic-net": selection.l1_ratio}
    if selection.method in ratios:
        return penalized(
            training,
            Shrinkage(ratios[selection.method], selection.penalty, keep, selection.folds, seed),
        )
    if training.spec.method == "firth" and selection.criterion != "p_value":
        # Firth fits cannot be ranked, so the search is by maximum likelihood, and its winner is
        # refitted.
        chosen = _searched(
            replace(training, spec=replace(training.spec, method="ml")), selection, keep, seed
        )
        assert chosen.selection is not None
        recipe = partial(_searched, selection=selection, keep=keep, seed=seed)
        return selected(training, chosen.design.terms, chosen.selection, chosen.search, recipe)
    search = Search(criterion_name(training, selection.criterion), keep, selection.folds, seed)
    if selection.method == "best-subset":
        return best_subset(training, search)
    return stepwise(training, search, Stepping(selection.direction))


def candidates(plan: Plan, training: Training, final: Model) -> dict[str, Model]:
    """The named models, the largest and the final one, on the same rows, from small to large."""
    frame, rows = training.source.frame.root, training.row_numbers()
    found = {
        name: fit_model(prepare(plan.spec(formula_for(plan, frame, (right,))), frame, rows))
        for name, right in plan.models.items()
    }
    usual = {"Intercept only": training.only([]).with_intercept()}
    if plan.selection and training.design.width < training.n / 2:
        usual["All candidates"] = training
    for name, own in usual.items():
        if not any(
            _same(own, other.training)
            for other in (*found.values(), *[final] * (final.solution is not None))
        ):
            found[name] = fit_model(own)
    if final.solution is not None:
        twin = next(
            (name for name, other in found.items() if _same(other.training, final.training)), None
        )
        found.pop(twin or "", None)
        found[f"{twin} (final)" if twin else "Final"] = final
    return dict(sorted(found.items(), key=lambda item: item[1].statistics.parameters))


def _same(first: AnyTraining | None, second: AnyTraining | None) -> bool:
    return bool(
        first
        and second
        and set(map(frozenset, first.design.terms)) == set(map(frozenset, second.design.terms))
    )
