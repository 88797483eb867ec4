"""Every kind of fit with every method: an answer, or one clear sentence."""

import functools
import pickle

import polars as pl
import pytest
from saved_kinds import DATA, KINDS
from support import HERE

import oddsmith as odd

METHODS = {
    "summary": lambda f: (str(f), f._repr_html_(), f.equation(), f.notes),
    "profile": lambda f: f.coefficients("profile"),
    "covariance": lambda f: f.covariance(),
    "loadings": lambda f: f.loadings(),
    "odds_ratios": lambda f: f.odds_ratios(pairwise=True),
    "rate_ratios": lambda f: f.rate_ratios(),
    "mean_differences": lambda f: f.mean_differences(),
    "term_tests": lambda f: [f.term_tests(kind) for kind in ("marginal", "sequential", "order")],
    "importance": lambda f: f.importance(),
    "compare": lambda f: odd.compare(f.refit(f.formula.split("~")[0] + "~ 1"), f),
    "contrast": lambda f: (
        f.contrast({f._model.design.names[-1]: 2}),
        f.wald_test(f._model.design.names[-1]),
    ),
    "versus": lambda f: f.versus({"x": 1}, {"x": 0}),
    "effects": lambda f: (f.effects("x"), f.effects("x", average=True)),
    "crude": lambda f: f.crude_and_adjusted(),
    "confounders": lambda f: f.confounders("x"),
    "standardized": lambda f: f.standardized("x"),
    "modification": lambda f: f.effect_modification("x", "h"),
    "residuals": lambda f: f.residuals("pearson"),
    "check": lambda f: f.check(),
    "row influence": lambda f: f.check.influence("row"),
    "predict": lambda f: f.predict(DATA, interval=True),
    "predict nothing": lambda f: f.predict(DATA.head(0), interval=True),
    "performance": lambda f: (f.performance(DATA), f.performance(), f.compare_auc(f)),
    "curves": lambda f: (
        f.roc(DATA),
        f.calibration(DATA),
        f.precision_recall(),
        f.decision_curve(),
    ),
    "classification": lambda f: f.with_cutoff(sensitivity=0.8, data=DATA).classification(DATA),
    "bootstrap": lambda f: f.validate(repeats=3),
    "folds": lambda f: (f.validate("cv", 1, 3), f.validate("split")),
    "new data": lambda f: f.validate(data=DATA),
    "monitor": lambda f: f.monitor(DATA, "h"),
    "recalibrate": lambda f: str(f.recalibrate(DATA)),
    "pickle": lambda f: str(pickle.loads(pickle.dumps(f))),
    "rivals": lambda f: f.rivals(folds=2),
    **{
        f"plot {name}": lambda f, name=name, arguments=arguments: getattr(f.plot, name)(*arguments)
        for name, arguments in {
            "forest": (),
            "effects": ("x", "h"),
            "boundary": ("x", "z"),
            "test": ("x",),
            "influence": (),
            "residuals": (),
            "linearity": (),
            "calibration": (),
            "roc": (),
            "precision_recall": (),
            "decision_curve": (),
            "path": (),
            "error": (),
        }.items()
    },
}


LAZY = pl.from_pandas(DATA).lazy()
STREAMED = {
    "streamed": lambda: odd.fit("y ~ x * h + z", LAZY, stream=True),
    "streamed, separated": lambda: odd.fit("I(y == 1 & h != 'a') ~ x + h", LAZY, stream=True),
    "streamed, clustered": lambda: odd.fit("y ~ x + h", LAZY, cluster="day", stream=True),
    "streamed, poisson": lambda: odd.fit("count ~ x + h", LAZY, family="poisson", stream=True),
    "streamed, stepwise": lambda: odd.stepwise("y ~ x + z + g + w", LAZY, stream=True),
}


@functools.cache
def fit_of(kind):
    if kind in STREAMED:
        return STREAMED[kind]()
    name = kind.removeprefix("loaded ")
    return KINDS[kind]() if name == kind else odd.load(HERE / "saved" / "version1" / f"{name}.json")


@pytest.mark.parametrize(
    "kind",
    [
        *KINDS,
        *STREAMED,
        *(f"loaded {x}" for x in ("plain", "separated", "complete", "penalized", "gaussian")),
    ],
)
def test_each_method_answers_or_explains(kind):
    answered = []
    for name, method in METHODS.items():
        try:
            assert repr(method(fit_of(kind)))
            answered.append(name)
        except odd.OddsmithError as error:
            assert str(error).endswith((".", "?")) and len(str(error)) < 400, (name, str(error))
    assert {"summary", "check", "monitor", "pickle"} <= set(answered)
    if kind == "plain":
        assert set(METHODS) - set(answered) == {
            "loadings",
            "rate_ratios",
            "mean_differences",
            "plot path",
            "plot error",
        }
