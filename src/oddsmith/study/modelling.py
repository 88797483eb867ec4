"""From a plan to its final model, and the models that it is compared with."""

from oddsmith.data.frame import Frame
from oddsmith.errors import PlanError, nearest_hint
from oddsmith.fitting.estimate import fit_model
from oddsmith.formula.groupings import grouping_inputs
from oddsmith.formula.parser import names_for, parse_expression, parse_variable
from oddsmith.formula.syntax import quoted_name
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.frame.training import Training, prepare
from oddsmith.model import Model
from oddsmith.models.kind import Ability
from oddsmith.selection.search import search
from oddsmith.study.plan import Plan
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
    return f"{outcome.text} ~ {right_side(plan, frame, (*terms, *plan.groups))}"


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
        rows = prepare(plan.spec(everything), frame, lenient=True).row_numbers()
    return prepare(plan.spec(formula_for(plan, frame, terms)), frame, rows, lenient=True)


def final_model(plan: Plan, training: Training) -> Model:
    forced = [x if x in training.design.nodes else x.split("~")[-1] for x in plan.forced]
    model = (
        search(training, plan.selection, forced, plan.seed)
        if plan.selection
        else fit_model(training)
    )
    if not model.can(Ability.BINARY):
        return model
    if plan.costs is not None:
        return with_cutoff(model, costs=(plan.costs.false_positive, plan.costs.false_negative))
    if plan.cutoff is not None or (plan.goal == "prediction" and model.terms):
        return with_cutoff(model, plan.cutoff or "youden")
    return model


def baseline_name(model: Model) -> str:
    """What a model with no terms holds."""
    if model.can(Ability.SETS):
        return "matched sets"
    return (
        "thresholds" if model.can(Ability.CUTS) else "intercept" + "s" * (model.parameters.base > 1)
    )


def candidates(plan: Plan, training: Training, final: Model) -> dict[str, Model]:
    """The named models, the largest and the final one, on the same rows, from small to large."""
    frame, rows = training.source.frame.root, training.row_numbers()
    whole, found = training.design.right, {}
    for name, right in plan.models.items():
        offsets = [node.text for node in whole.offsets if "offset(" not in right]
        groups = [x.text(whole.variables) for x in whole.groupings if not plan.groups]
        typed = parse_expression(right_side(plan, frame, (right,)), names_for(frame, plan.derive))
        formula = formula_for(
            plan, frame, (right, *offsets, *groups * (not grouping_inputs(typed)))
        )
        found[name] = fit_model(prepare(plan.spec(formula), frame, rows, lenient=True))
    usual = {f"{baseline_name(final).capitalize()} only": training.only([]).with_intercept()}
    if whole.varying:  # It would lose their random slopes too.
        usual = {}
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


def _same(first: ModelFrame | None, second: ModelFrame | None) -> bool:
    return bool(
        first
        and second
        and set(map(frozenset, first.design.terms)) == set(map(frozenset, second.design.terms))
    )
