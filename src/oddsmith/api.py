"""The public calls. `Fit` only binds analyses that are written elsewhere as free functions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Unpack

from oddsmith import saving
from oddsmith.data.frame import Frame
from oddsmith.data.opening import as_frame
from oddsmith.data.options import ReadOptions
from oddsmith.design.request import FitOptions, prepared, prepared_in_memory, specified
from oddsmith.design.streamed import AnyTraining
from oddsmith.design.training import prepare
from oddsmith.diagnostics.checks import Checks
from oddsmith.effects import confounding, contrasts, margins, modification, ratios
from oddsmith.effects.crosstab import CrossTable, cross_table
from oddsmith.errors import OptionError
from oddsmith.fitting.estimate import fit_model
from oddsmith.inference import coefficients, predict, residuals, term_tests
from oddsmith.inspection.inspect import Survey, survey
from oddsmith.model import Model, training_of
from oddsmith.output import PathLike
from oddsmith.parallel import one_blas_thread
from oddsmith.plots.of_data import DataPlots
from oddsmith.plots.of_model import ModelPlots
from oddsmith.report import plain, summary
from oddsmith.report.inspection import inspection_blocks
from oddsmith.selection import best_subset as subsets
from oddsmith.selection import penalized as shrinking
from oddsmith.selection import stepwise as steps
from oddsmith.selection.criteria import HELD_OUT, TITLES, Search, criterion_name
from oddsmith.selection.hierarchy import kept_terms
from oddsmith.validation import (
    baseline,
    curves,
    monitoring,
    performance,
    resampling,
    rivals,
    thresholds,
)


class Fit(Model):
    """A fitted model. Printing it shows a summary."""

    @classmethod
    def of(cls, model: Model) -> Fit:
        return cls(**{field.name: getattr(model, field.name) for field in fields(Model)})

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know about this fit, as sentences."""
        return coefficients.notes(self)

    covariance = coefficients.covariance
    equation = coefficients.equation
    loadings = coefficients.loadings
    coefficients = coefficients.coefficients
    odds_ratios = ratios.odds_ratios
    rate_ratios = ratios.rate_ratios
    mean_differences = ratios.mean_differences
    importance = term_tests.importance
    term_tests = term_tests.term_tests
    predict = predict.predict
    residuals = residuals.residuals
    summary = summary.summary
    contrast = contrasts.contrast
    versus = contrasts.versus
    wald_test = contrasts.wald_test
    effects = margins.effects
    crude_and_adjusted = confounding.crude_and_adjusted
    confounders = confounding.confounders
    standardized = confounding.standardized
    effect_modification = modification.effect_modification
    compare_auc = performance.compare_auc
    performance = performance.performance
    roc = curves.roc
    precision_recall = curves.precision_recall
    calibration = curves.calibration
    decision_curve = curves.decision_curve
    with_cutoff = thresholds.with_cutoff
    classify = thresholds.classify
    classification = thresholds.classification
    validate = resampling.validate
    rivals = rivals.rivals
    monitor = monitoring.monitor
    recalibrate = baseline.recalibrate
    save = saving.save

    @property
    def check(self) -> Checks:
        """Call it to run every check, or call one of its methods."""
        return Checks(self)

    @property
    def plot(self) -> ModelPlots:
        return ModelPlots(self)

    def refit(self, formula: str) -> Fit:
        """Another formula, with the same options and on the same rows, so that the two compare."""
        training = training_of(self, "refit()")
        spec = replace(self.spec, formula=formula)
        return Fit.of(fit_model(prepare(spec, training.source.frame.root, training.row_numbers())))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return plain.render(summary.summary_blocks(self), "notebook")


def fit(formula: str, data: Any, **options: Unpack[FitOptions]) -> Fit:
    """Fit a logistic regression, such as fit("died ~ age + sex * stage", data).

    Args:
        data: A pandas, polars or Dask frame, an Arrow table, a dict of arrays, a file's path, or a
            pattern such as "claims/*.parquet".
        event: The outcome value to model. Needed unless it is plain, as 1 of 0/1 or yes of yes/no.
        family: "binomial" (the default), "poisson" or "gaussian".
        method: "ml" (the default) or "firth".
        weights: The number of subjects in each row: a column's name, an expression or an array.
        sampling_weights: Weights of any other kind. They imply robust errors.
        se: "model" (the default) or "robust".
        cluster: Groups within which rows are not independent. They imply robust errors.
        where: A row filter, such as "age >= 18".
        derive: New variables, such as {"bmi": "weight / height^2"}.
        missing: The words and codes that mean missing, in place of the usual ones.
        design: "cohort", "cross-sectional", "trial" or "case-control".
        prevalence: The population's share of events, which corrects a case-control intercept.
        stream: Whether to fit files or a LazyFrame in batches. By default, if they are large.
        scheduler: The address of a Dask scheduler, or a client, whose workers read the files.
    """
    with one_blas_thread:
        return Fit.of(fit_model(prepared(formula, data, options)))


def stepwise(
    formula: str,
    data: Any,
    *,
    direction: str = "both",
    criterion: str = "aic",
    keep: str | Iterable[str] = (),
    enter: float = 0.05,
    leave: float = 0.10,
    folds: int = 10,
    validation: Any = None,
    seed: int | None = 0,
    **options: Unpack[FitOptions],
) -> Fit:
    """Select terms one at a time. The formula is the largest model; `.selection` is the trace.

    Args:
        direction: "forward" starts from `keep`; "backward" and "both" start from the formula.
        criterion: "aic", "bic", "p_value", "adj_r_squared", "log_loss" or "brier".
        keep: Terms that are always in the model.
        enter: The p value below which a term enters.
        leave: The p value above which a term leaves.
        folds: The folds on which log loss or the Brier score is measured.
        validation: Data on which to measure them instead.
    """
    stepping = steps.Stepping(direction, enter, leave)
    held_out = f"A search by {TITLES[criterion]}" if criterion in HELD_OUT else None
    training = prepared(formula, data, options, held_out)
    return Fit.of(
        steps.stepwise(
            training, _search(training, criterion, keep, folds, seed, validation), stepping
        )
    )


def best_subset(
    formula: str,
    data: Any,
    *,
    criterion: str = "aic",
    keep: str | Iterable[str] = (),
    folds: int = 10,
    validation: Any = None,
    seed: int | None = 0,
    **options: Unpack[FitOptions],
) -> Fit:
    """The best of all subsets of the formula's terms; `.selection` has the best of each size.

    The keywords are those of `stepwise`.
    """
    training = prepared_in_memory("A best-subset search", formula, data, options)
    return Fit.of(
        subsets.best_subset(training, _search(training, criterion, keep, folds, seed, validation))
    )


def penalized(
    formula: str,
    data: Any,
    *,
    l1_ratio: float = 1.0,
    folds: int = 10,
    keep: str | Iterable[str] = (),
    seed: int | None = 0,
    penalty: str | float = "min",
    **options: Unpack[FitOptions],
) -> Fit:
    """The lasso, ridge or elastic net. `.selection` is the path, and `.path` its coefficients.

    Args:
        l1_ratio: 1 for the lasso, 0 for ridge, and between them the elastic net.
        keep: Terms that are not penalised.
        penalty: "min" for the least cross-validated deviance, "1se" for the strongest penalty
            within one standard error of that, or a lambda on glmnet's scale.
    """
    training = prepared_in_memory("A penalised fit", formula, data, options)
    shrinkage = shrinking.Shrinkage(l1_ratio, penalty, kept_terms(training, keep), folds, seed)
    return Fit.of(shrinking.penalized(training, shrinkage))


def load(path: PathLike) -> Fit:
    """Read a model that `Fit.save` wrote."""
    return Fit.of(saving.load(path))


def crosstab(
    formula: str, data: Any, *, level: float = 0.95, **options: Unpack[FitOptions]
) -> CrossTable:
    """Events by exposure, as in "low ~ smoke", or within strata, as in "low ~ smoke + race".

    The result has the tables `.counts`, `.measures`, `.strata` and `.tests`.
    """
    return cross_table(prepared_in_memory("A cross-table", formula, data, options), level)


def _search(
    training: AnyTraining,
    criterion: str,
    keep: str | Iterable[str],
    folds: int,
    seed: int | None,
    validation: Any,
) -> Search:
    name = criterion_name(training, criterion)
    if validation is not None:
        if name not in HELD_OUT:
            raise OptionError("validation= is for criterion='log_loss' or 'brier'.")
        reading = ReadOptions(missing=training.options.missing, stream=training.options.stream)
        validation = as_frame(validation, reading, "A search by held-out error")
    return Search(name, kept_terms(training, keep), folds, seed, validation)


class Inspection(Survey):
    """What a data set holds: `.variables`, `.levels`, `.correlations`, `.findings` and `.plot`."""

    @property
    def plot(self) -> DataPlots:
        return DataPlots(self)

    def __repr__(self) -> str:
        return plain.render(inspection_blocks(self))

    def _repr_html_(self) -> str:
        return plain.render(inspection_blocks(self), "notebook")


def inspect(data: Any, outcome: str | None = None, **options: Unpack[FitOptions]) -> Inspection:
    """Summarise each column, and list what deserves attention, worst first.

    `outcome` is a column or an expression. Of `fit`'s keywords, `event`, `weights`, `where`,
    `derive` and `missing` apply.
    """
    spec, frame = specified("", data, options)
    if not isinstance(frame, Frame):
        frame = frame.loaded(frame.names, "An inspection")
    return Inspection(**vars(survey(frame, outcome, spec)))
