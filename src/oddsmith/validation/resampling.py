"""Honest performance: by the bootstrap, by cross-validation, by a split, or on new data."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.design import folds as parts
from oddsmith.design.training import Training
from oddsmith.errors import FitError, OptionError, check_choice, check_fraction, check_whole
from oddsmith.formula.terms import term_label
from oddsmith.inference.discrimination import Ranking
from oddsmith.inference.outcomes import scored_outcomes
from oddsmith.inference.scored import Scored, at_prevalence
from oddsmith.model import Model, withholds_risks
from oddsmith.parallel import in_order, one_blas_thread
from oddsmith.progress import progress
from oddsmith.table import Table
from oddsmith.validation import measures, thresholds
from oddsmith.validation.replay import Replayer

Figures = dict[str, Array]  # For each measure, its value in each of several sets of predictions.
_BATCH_SIZE = 2_000_000  # Predictions in memory at a time, ...
_PIECE_SIZE = 50_000  # ... and in one thread's cache.
_LAST_STEP = 5e-3  # Leaves an error near 1e-5, far below that of resampling.


class Validation(Table):
    """Apparent and corrected measures. After a search, `frequencies` says how stable it was."""

    def __init__(self, table: Table, frequencies: Table | None = None, failures: int = 0) -> None:
        super().__init__(table.to_dict(), table.title, table.notes, blank="NA")
        self.frequencies, self.failures = frequencies, failures

    def __repr__(self) -> str:
        return super().__repr__() + (
            "" if self.frequencies is None else f"\n\n{self.frequencies!r}"
        )

    def _repr_html_(self) -> str:
        return super()._repr_html_() + (
            "" if self.frequencies is None else self.frequencies._repr_html_()
        )


@one_blas_thread
def validate(
    model: Model,
    method: str | None = None,
    repeats: int | None = None,
    folds: int = 10,
    seed: int | None = 0,
    *,
    holdout: float = 0.3,
    data: Any = None,
) -> Validation:
    """Estimate how the model will do on new subjects.

    Every resample repeats the learned transforms, the selection, the tuning and the cut-off.

    Args:
        method: "bootstrap" (the default), "cv" or "split".
        repeats: By default 200 bootstrap resamples, 5 rounds of folds, or 1 split.
        holdout: The share of the subjects that a split sets aside.
        data: New data, on which the model is simply measured.
    """
    if data is not None:
        if method is not None:
            raise OptionError("Give either a method of resampling or data=, not both.")
        scored = scored_outcomes(model, data)
        return Validation(
            _table(model, _whole(model, scored), None, "Validation on new data", [scored.note])
        )
    method = "bootstrap" if method is None else method
    check_choice("method", method, ("bootstrap", "cv", "split"))
    repeats = {"bootstrap": 200, "cv": 5, "split": 1}[method] if repeats is None else repeats
    check_whole("repeats", repeats, 1)
    replayer, random = Replayer(model), parts.generator(seed)
    notes = []
    if method == "bootstrap":
        title, total = f"Bootstrap validation, {text.counted(repeats, 'resample')}", repeats
    elif method == "cv":
        shares = np.ones(parts.usable_folds(replayer.training, folds))
        title, total = (
            f"Cross-validation, {len(shares)} folds, {text.counted(repeats, 'round')}",
            repeats * len(shares),
        )
        if len(shares) < folds:
            notes.append(
                f"There are {len(shares)} folds, not {folds}, so that each holds both outcomes."
            )
    else:
        check_fraction("holdout", holdout)
        parts.usable_folds(replayer.training, 2)
        shares, title, total = (
            np.array([holdout, 1 - holdout]),
            f"Validation on {holdout:.0%} held out",
            repeats,
        )
    with progress(title, total) as advance:
        if method == "bootstrap":
            found = list(_optimisms(replayer, repeats, random, advance))
        else:
            rounds = (parts.partition(replayer.training, shares, random) for _ in range(repeats))
            found = [
                x
                for own in rounds
                for x in held_out(replayer, own[: 1 if method == "split" else None], advance)
            ]
    if not found:
        raise FitError(
            "No resample could be fitted. "
            f"{next(iter(replayer.failures), 'No held-out row can be scored')}."
        )
    figures = {name: np.concatenate([one[name] for one in found]) for name in found[0]}
    notes = [
        *notes,
        *_replay_notes(replayer),
        *([f"Seed {seed}."] * (seed is not None)),
        model.footer,
    ]
    table = _table(model, figures, method, title, notes)
    return Validation(table, _frequencies(replayer), replayer.failures.total())


def _table(
    model: Model, figures: Figures, method: str | None, title: str, notes: list[str]
) -> Table:
    apparent = (
        {} if not isinstance(model.training, Training) else _whole(model, scored_outcomes(model))
    )
    rows = []
    for name, values in figures.items():
        seen, known = float(apparent.get(name, [np.nan])[0]), values[np.isfinite(values)]
        mean = float(known.mean()) if len(known) else np.nan
        corrected = seen - mean if method == "bootstrap" else mean
        rows.append((name, round(seen, 9) + 0.0, round(seen - corrected, 9) + 0.0, corrected))
        if 0 < len(known) < len(values):
            notes = [
                f"{name} had no finite value in {len(values) - len(known)} of {len(values)} "
                "repeats.",
                *notes,
            ]
    if "auc" in figures and rows[0][3] < 0.5 and method is None:
        notes = ["The AUC is below 0.5: the model ranks these subjects worse than chance.", *notes]
    if withholds_risks(model):
        notes = [
            "Case-control data: the Brier score and log loss depend on the sample's share of "
            "cases.",
            *notes,
        ]
    return Table.from_rows(("measure", "apparent", "optimism", "corrected"), rows, title, notes)


def _whole(model: Model, scored: Scored) -> Figures:
    figures = _measured(
        model, scored.linear[None], scored.y, [scored.weights[None]], scored.prevalence
    )[0]
    if model.spec.family == "binomial":
        ranking = Ranking.of(scored.linear, scored.y, scored.weights)
        figures = _ranked(model, [[ranking]], [[thresholds.cutoff_of(model)]], figures)
    return figures


def _measured(
    model: Model,
    linear: Array,
    y: Array,
    weight_sets: list[Array],
    prevalence: float | None,
    own_fit: bool = False,
) -> list[Figures]:
    """All but what needs a ranking, under each set of weights. The first may be the fit's `own`."""
    if model.spec.family != "binomial":
        return [measures.errors(model.spec.family, linear, y, weights) for weights in weight_sets]
    weight_sets = [at_prevalence(weights, y, prevalence) for weights in weight_sets]
    found = measures.losses(linear, y, *weight_sets)
    for i, (figures, weights) in enumerate(zip(found, weight_sets, strict=True)):
        for name, slope in (("calibration_intercept", False), ("calibration_slope", True)):
            known = own_fit and i == 0  # A maximum likelihood fit is calibrated on its own rows.
            figures[name] = (
                np.full(len(linear), float(slope))
                if known
                else measures.calibration_line(linear, y, weights, slope, _LAST_STEP)[0]
            )
    return found


def _ranked(
    model: Model, rankings: list[list[Ranking]], cutoffs: list[list[float]], others: Figures
) -> Figures:
    """Each inner list is the folds of one set of predictions. Pairs count only within a fold."""
    sums = np.zeros((len(rankings), 3, 2))  # For each measure, the successes and the attempts.
    for total, own, values in zip(sums, rankings, cutoffs, strict=True):
        for ranking, cutoff in zip(own, values, strict=True):
            total[0] += ranking.concordance()
            if model.cutoff is not None:
                first = np.searchsorted(ranking.scores, special.logit(cutoff))
                total[1] += ranking.events[first:].sum(), ranking.events.sum()
                total[2] += ranking.others[:first].sum(), ranking.others.sum()
    with np.errstate(invalid="ignore"):
        auc, sensitivity, specificity = (sums[..., 0] / sums[..., 1]).T
    at_cutoff = {"sensitivity": sensitivity, "specificity": specificity} if model.cutoff else {}
    return {"auc": auc, **others, **at_cutoff}


def _cutoff(model: Model, ranking: Callable[[], Ranking]) -> float:
    if model.cutoff is None or model.cutoff.rule not in thresholds.LEARNED_RULES:
        return thresholds.cutoff_of(model)
    return thresholds.chosen(model.cutoff, ranking())


def _optimisms(
    replayer: Replayer, repeats: int, random: np.random.Generator, advance: Callable[[int], None]
) -> Iterator[Figures]:
    """How much better each resample's fit does on its own subjects than on the original ones."""
    training, model = replayer.training, replayer.model
    y, height = training.rows.y.astype(float), len(training.rows)
    original = replayer.weights(parts.subject_counts(training))
    own_fit = (
        model.estimator == "ml" and model.design.right.intercept and model.spec.prevalence is None
    )

    def optimism(piece: tuple[Array, Array]) -> Figures:
        linear, drawn = piece
        weight_sets = [drawn, np.where(np.isnan(linear), 0, original)]
        linear = np.nan_to_num(linear, nan=0, posinf=np.inf, neginf=-np.inf)
        inside, outside = _measured(model, linear, y, weight_sets, model.spec.prevalence, own_fit)
        if model.spec.family == "binomial":
            first = [
                Ranking.of(scores, y, weights)
                for scores, weights in zip(linear, drawn, strict=True)
            ]
            second = [
                ranking.reweighted(y, weights)
                for ranking, weights in zip(first, weight_sets[1], strict=True)
            ]
            cutoffs = [[_cutoff(model, lambda own=ranking: own)] for ranking in first]  # type: ignore[misc]
            inside, outside = (
                _ranked(model, [[x] for x in rankings], cutoffs, figures)
                for rankings, figures in ((first, inside), (second, outside))
            )
        return {name: inside[name] - outside[name] for name in inside}

    step = (
        max(_BATCH_SIZE // height, 1)
        if replayer.is_batched
        else int(np.clip(_BATCH_SIZE // height, 1, 5))
    )
    for start in range(0, repeats, step):
        counts = parts.bootstrap(training, min(step, repeats - start), random)
        replayed = replayer.replay(counts)
        drawn, size = replayer.weights(counts[replayed.fitted]), max(_PIECE_SIZE // height, 1)
        pieces = [
            (replayed.linear[i : i + size], drawn[i : i + size]) for i in range(0, len(drawn), size)
        ]
        yield from in_order(optimism, pieces)
        advance(len(counts))


def held_out(replayer: Replayer, held: Array, advance: Callable[[int], None]) -> Iterator[Figures]:
    """One round's measures, from the pooled predictions for the subjects in each row of `held`."""
    training, model = replayer.training, replayer.model
    counts, y = parts.subject_counts(training), training.rows.y.astype(float)
    pooled, rankings, cutoffs = [], [], []
    step = max(_BATCH_SIZE // len(y), 1) if replayer.is_batched else 1
    for some in (held[start : start + step] for start in range(0, len(held), step)):
        replayed = replayer.replay(counts - some)
        for part, linear in zip(some[replayed.fitted], replayed.linear, strict=True):
            rows, rest = (
                np.flatnonzero((x > 0) & ~np.isnan(linear)) for x in (part, counts - part)
            )
            pooled.append(np.array([linear[rows], y[rows], replayer.weights(part)[rows]]))
            rankings.append(Ranking.of(*pooled[-1]))
            cutoffs.append(
                _cutoff(
                    model,
                    partial(
                        Ranking.of, linear[rest], y[rest], replayer.weights(counts - part)[rest]
                    ),
                )
            )
        advance(len(some))
    if sum(part.shape[1] for part in pooled):
        linear, outcomes, weights = np.hstack(pooled)
        (figures,) = _measured(
            model, linear[None], outcomes, [weights[None]], model.spec.prevalence
        )
        yield (
            _ranked(model, [rankings], [cutoffs], figures)
            if model.spec.family == "binomial"
            else figures
        )


def _replay_notes(replayer: Replayer) -> list[str]:
    model, notes = replayer.model, []
    steps = {
        "the learned transforms": replayer.training.design.learned,
        "the selection": model.scope,
        "the choice of penalty": model.estimator == "penalized"
        and isinstance(model.search["penalty"], str),
        "the choice of cut-off": model.cutoff and model.cutoff.rule in thresholds.LEARNED_RULES,
    }
    if repeated := [name for name, applies in steps.items() if applies]:
        notes.append(f"Each resample repeated {text.listing(repeated)}.")
    if model.cutoff is not None:
        notes.append(
            f"The cut-off is {model.cutoff.value:.3g} ({thresholds.rule_words(model.cutoff)})."
        )
    if replayer.separated and model.estimator == "ml":
        notes.append(
            f"{replayer.separated} of {replayer.count} resamples were separated; they are scored "
            "like the rest."
        )
    if replayer.unscored:
        notes.append(
            f"{replayer.unscored} of {replayer.count} resamples lacked a rare level or value, "
            "whose rows they do not score."
        )
    if replayer.failures:
        reason = replayer.failures.most_common(1)[0][0]
        notes.append(
            f"{text.counted(replayer.failures.total(), 'resample')} could not be fitted. The "
            f"usual cause: {reason}."
        )
    return notes


def _frequencies(replayer: Replayer) -> Table | None:
    model = replayer.model
    if model.recipe is None:
        return None
    final = {
        term
        for term, own in model.design.columns.items()
        if model.estimator != "penalized" or model.estimates.finite[own].any()
    }
    rows = [
        (term_label(t), replayer.selected[term_label(t)] / replayer.count, t in final)
        for t in replayer.training.design.terms
    ]
    return Table.from_rows(
        ("term", "frequency", "in_model"),
        sorted(rows, key=lambda row: -row[1]),
        "How often each term was selected",
    )
