"""The measures of each resample, fold or set of new data."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import special

from oddsmith.arrays import Array
from oddsmith.design import folds as parts
from oddsmith.inference.discrimination import Ranking
from oddsmith.inference.scored import Scored, at_prevalence
from oddsmith.model import Model
from oddsmith.parallel import in_order
from oddsmith.validation import measures, thresholds
from oddsmith.validation.replay import Replayer

Figures = dict[str, Array]  # For each measure, its value in each of several sets of predictions.
_BATCH_SIZE = 2_000_000  # Predictions in memory at a time, ...
_PIECE_SIZE = 50_000  # ... and in one thread's cache.
_LAST_STEP = 5e-3  # Leaves an error near 1e-5, far below that of resampling.


def of_all_rows(model: Model, scored: Scored) -> Figures:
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


def optimisms(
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
            cutoffs = [[_cutoff(model, partial(first.__getitem__, k))] for k in range(len(first))]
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
