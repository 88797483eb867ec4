"""The exact best subset of whole terms, by branch and bound."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from oddsmith.arrays import Array
from oddsmith.errors import LimitError, OptionError
from oddsmith.fitting.candidates import Candidates, Terms, toggled
from oddsmith.formula.terms import Term, contains, term_label
from oddsmith.frame.training import Training
from oddsmith.model import Model
from oddsmith.parallel import one_blas_thread
from oddsmith.progress import progress
from oddsmith.selection.criteria import (
    HELD_OUT,
    TITLES,
    InformationCriterion,
    Search,
    as_reported,
    criterion_for,
)
from oddsmith.selection.stepwise import selected
from oddsmith.table import Table

MOST_TERMS = 30
MOST_TERMS_UNBOUNDED = 12  # Where every subset has to be fitted.
_WAVE = 24  # Branches whose fits share their passes over the rows.


class _Best:
    """The best model found so far with each number of terms."""

    def __init__(self, scope: Terms) -> None:
        self.scores = np.full(len(scope) + 1, np.inf)
        self.models: dict[int, Terms] = {}
        self._parts = {term: {part for part in scope if contains(term, part)} for term in scope}

    def is_hierarchical(self, terms: Sequence[Term], within: Sequence[Term]) -> bool:
        return all(self._parts[term].issubset(within) for term in terms if len(term) > 1)

    def offer(self, term_sets: Sequence[Terms], scores: Array) -> None:
        for terms, score in zip(term_sets, scores, strict=True):
            if score < self.scores[len(terms)] - 1e-9 and self.is_hierarchical(terms, terms):
                self.scores[len(terms)], self.models[len(terms)] = score, terms


@dataclass(frozen=True)
class _Branch:
    """The models that drop one or more of the `free` terms from `terms`, whose fit has `value`."""

    terms: Terms
    free: Terms
    value: float


@one_blas_thread
def best_subset(training: Training, search: Search) -> Model:
    if search.criterion == "p_value":
        raise OptionError("p values compare only nested models. Use 'aic' or 'bic', or stepwise().")
    training.require_varied_outcome()
    scope = training.design.terms
    free = tuple(term for term in scope if term not in search.keep)
    _check_size(free, MOST_TERMS)
    candidates, best = Candidates(training), _Best(scope)
    criterion = criterion_for(candidates, search)
    criterion.move_to(scope)
    if search.criterion in HELD_OUT or not candidates.stable_coding:
        _check_size(free, MOST_TERMS_UNBOUNDED)
        masks = range(2 ** len(free))
        subsets = [
            tuple(t for t in scope if t not in free or mask >> free.index(t) & 1) for mask in masks
        ]
        subsets = [terms for terms in subsets if best.is_hierarchical(terms, terms)]
        best.offer(subsets, criterion.scores(subsets))
    else:
        _branch_and_bound(
            candidates, InformationCriterion(candidates, search.criterion), best, free
        )
    sizes = sorted(best.models)
    winner = min(sizes, key=lambda size: best.scores[size])
    rows = [
        (
            size,
            fit.rank,
            float(training.deviance(fit.value)),
            as_reported(search.criterion, best.scores[size]),
            size == winner,
            " + ".join(map(term_label, best.models[size])) or "1",
        )
        for size, fit in zip(
            sizes, candidates.fit([best.models[size] for size in sizes]), strict=True
        )
    ]
    how = f"Best subset by {TITLES[search.criterion]}"
    table = Table.from_rows(
        ("size", "parameters", "deviance", search.criterion, "chosen", "terms"), rows, how
    )
    settings = {"kind": "best_subset", **search.settings()}
    return selected(
        training, best.models[winner], table, settings, partial(best_subset, search=search)
    )


def _check_size(free: Terms, most: int) -> None:
    if len(free) > most:
        why = (
            ""
            if most == MOST_TERMS
            else " when every subset must be fitted, as with held-out scores"
        )
        raise LimitError(
            f"Best subset can search up to {most} terms{why}, and this has {len(free)}. Keep or "
            "drop some, or use stepwise() or the lasso, penalized()."
        )


def _branch_and_bound(
    candidates: Candidates, criterion: InformationCriterion, best: _Best, free: Terms
) -> None:
    """Dropping terms cannot raise the likelihood, so a model bounds all of its own subsets."""
    scope = candidates.training.design.terms
    widths = {term: candidates.least_rank(term) for term in scope}
    base = candidates.training.parameters.null_rank

    def could_win(branch: _Branch) -> bool:
        fixed = [term for term in branch.terms if term not in branch.free]
        if not branch.free or not best.is_hierarchical(fixed, branch.terms):
            return False
        narrowest = sorted(widths[term] for term in branch.free)[:-1]
        ranks = np.cumsum([base + sum(widths[term] for term in fixed), *narrowest])
        return bool(
            (criterion.of(branch.value, ranks) < best.scores[len(fixed) : len(branch.terms)]).any()
        )

    best.offer([scope], criterion.scores([scope]))
    waiting = [_Branch(scope, free, candidates.fit([scope])[0].value)]
    _seed_with_backward_path(criterion, best, scope, free)
    with progress("Searching subsets") as advance:
        while waiting:
            wave = [branch for branch in waiting[-_WAVE:] if could_win(branch)]
            del waiting[-_WAVE:]
            smaller = [toggled(branch.terms, term) for branch in wave for term in branch.free]
            best.offer(smaller, criterion.scores(smaller))
            values = dict(zip(smaller, (fit.value for fit in candidates.fit(smaller)), strict=True))
            for branch in wave:
                # The costliest drop gets the largest subtree, which is then likely to be pruned.
                order = sorted(branch.free, key=lambda term: values[toggled(branch.terms, term)])
                for i, term in enumerate(order[:-1]):
                    terms = toggled(branch.terms, term)
                    waiting.append(_Branch(terms, tuple(order[i + 1 :]), values[terms]))
            advance()


def _seed_with_backward_path(
    criterion: InformationCriterion, best: _Best, current: Terms, free: Terms
) -> None:
    """Good early answers for every size let the search prune from its first step."""
    while smaller := [
        x for t in free if t in current and best.is_hierarchical(x := toggled(current, t), x)
    ]:
        scores = criterion.scores(smaller)
        best.offer(smaller, scores)
        current = smaller[int(np.argmin(scores))]
