"""Which terms may enter or leave a model: an interaction needs its parts, and kept terms stay."""

from collections.abc import Iterable

from oddsmith import text
from oddsmith.errors import FormulaError, OptionError, nearest_hint
from oddsmith.fitting.candidates import Terms
from oddsmith.formula.groupings import grouping_inputs
from oddsmith.formula.parser import names_for, parse_expression
from oddsmith.formula.terms import Term, contains, expand, term_label
from oddsmith.frame.model_frame import ModelFrame


def kept_terms(training: ModelFrame, keep: str | Iterable[str]) -> Terms:
    """The terms that the user wants kept or whose slopes vary, with their parts, in order."""
    wanted = [
        term
        for item in ([keep] if isinstance(keep, str) else keep)
        for term in _meant(training, item)
    ]
    terms, wanted = training.design.terms, wanted + training.design.right.varying
    return tuple(term for term in terms if any(term == w or contains(w, term) for w in wanted))


def _meant(training: ModelFrame, item: str) -> list[Term]:
    design = training.design
    by_label = {term_label(term): term for term in design.terms}
    if item in by_label:
        return [by_label[item]]
    frame = training.header
    try:
        node = parse_expression(item, names_for(frame, training.spec.derive))
        if node.is_call("offset", "strata") or (node.kind == "group" and grouping_inputs(node)):
            return []  # No search drops one.
        typed = expand(node, list).terms
    except FormulaError:
        typed = ()
    found = []
    for term in typed:
        same = [own for own in design.terms if set(own) == set(term)]
        # A bare column also means the terms that are made from it alone, such as ns(age, 3).
        made_from = [
            own for own in design.terms if len(own) == 1 and design.nodes[own[0]].inputs == term
        ]
        found.append(same or made_from)
    if not found or not all(found):
        raise OptionError(
            f"keep names {item!r}, which is not among the formula's terms: "
            f"{text.listing(by_label, 20)}.{nearest_hint(item, by_label)}"
        )
    return [term for terms in found for term in terms]


def droppable(current: Terms, keep: Terms) -> list[Term]:
    interactions = [term for term in current if len(term) > 1]
    return [t for t in current if t not in keep and not any(contains(u, t) for u in interactions)]


def addable(current: Terms, scope: Terms) -> list[Term]:
    absent = [term for term in scope if term not in current]
    return [t for t in absent if len(t) == 1 or not any(contains(t, part) for part in absent)]
