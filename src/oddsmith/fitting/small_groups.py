"""The bias that comes of giving each of many small groups a parameter of its own."""

from oddsmith import text
from oddsmith.formula.terms import term_label
from oddsmith.frame.model_frame import ModelFrame
from oddsmith.model import Note
from oddsmith.models.kind import RISK_RATIO, Ability

# Groups of m inflate the other coefficients by about 1 / m. By simulation, their intervals begin
# to miss once the groups outnumber m, and past this m the inflation is under 3%.
_SMALL, _MANY = 40, 10


def notes(frame: ModelFrame) -> list[Note]:
    design, kind = frame.design, frame.kind
    is_biased = kind.can(Ability.PROBABILITIES) and kind.labels.effect.call != RISK_RATIO.call
    if not is_biased or frame.spec.method != "ml":
        return []
    factors = [term for term in design.terms if design.levels.keys() >= set(term)]
    widest = max(factors, key=lambda term: len(design.columns[term]), default=None)
    if widest is None:
        return []
    groups = sum(len(design.columns[term]) for term in factors if set(term) <= set(widest))
    groups += design.right.intercept
    size, label = frame.n / groups, term_label(widest)
    if groups < _MANY or size >= min(groups, _SMALL) or design.width <= groups:
        return []
    by = ", ".join(name for x in widest for name in design.right.variables[x].inputs)
    remedy = f"strata({by})" if kind.can(Ability.RETROSPECTIVE) else "strata() in a logistic model"
    said = (
        f"{label} gives a parameter to each of {groups:,} groups of about {text.short(size, 2)} "
        "subjects. That biases the other estimates away from no effect, by a factor that does not "
        f"shrink with more groups: in pairs, it squares an odds ratio. Use {remedy} in its place, "
        "which fits conditional logistic regression, or a random intercept."
    )
    return [Note("small groups", said, "warning")]
