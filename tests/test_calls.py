"""Calls whose answer once depended on something that should not matter."""

import numpy as np
import pytest
from scipy import optimize, special
from support import close, example, made_up, plain_logistic

import oddsmith as odd

DATA = made_up(0)


@pytest.mark.parametrize("name", ["level", "scale", "interval", "Level"])
def test_a_variable_may_have_the_name_of_an_option(name):
    fit = odd.fit(f"y ~ {name}", DATA.rename(columns={"x": name}))
    intercept, slope = fit.coefficients()["estimate"]
    close(fit.predict(**{name.lower(): 2}), [special.expit(intercept + 2 * slope)])
    close(
        fit.predict({name: 2}, scale="link", interval=True, level=0.9)["linear_predictor"],
        intercept + 2 * slope,
    )


def test_a_value_that_suits_both_a_variable_and_an_option_is_a_question():
    fit = odd.fit("y ~ level", DATA.rename(columns={"x": "level"}))
    with pytest.raises(odd.OptionError, match="variable or predict's own option"):
        fit.predict(level=0.9, interval=True)
    with pytest.raises(odd.OptionError, match="between 0 and 1"):
        odd.fit("y ~ x", DATA).predict(level=2)


@pytest.mark.parametrize("options", [{"penalty": 0.03, "keep": "x"}, {"l1_ratio": 0, "folds": 4}])
def test_a_refit_keeps_its_penalty(options):
    refit = odd.penalized("y ~ x + z + g + h", DATA, **options).refit("y ~ x + z + h")
    expected = odd.penalized("y ~ x + z + h", DATA, **options)
    close(refit.coefficients()["estimate"], expected.coefficients()["estimate"])
    assert "with a penalty" in str(refit)


def test_every_term_shows_among_the_odds_ratios():
    data = DATA.assign(x=DATA["x"].where(DATA["w"] > 0))
    fit = odd.fit("y ~ ifelse(is.na(x), 0, x) + is.na(x)", data)
    beta = plain_logistic(np.c_[np.ones(300), data["x"].fillna(0), data["x"].isna()], data["y"])[0]
    close(np.log(fit.odds_ratios()["odds_ratio"]), [beta[1], 0, beta[2]])
    assert len(fit.crude_and_adjusted()) == len(fit.odds_ratios())

    x, fit = DATA["x"], odd.fit("y ~ x + I(x > 1.5)", DATA)
    beta = plain_logistic(np.c_[np.ones(300), x, x > 1.5], DATA["y"])[0]
    close(np.log(fit.odds_ratios()["odds_ratio"][-1]), beta[1] * (x.max() - x.median()) + beta[2])


@pytest.mark.parametrize(
    "options", [{}, {"sampling_weights": "w"}, {"design": "case-control", "prevalence": 0.1}]
)
def test_the_training_rows_are_not_called_new(options, tmp_path):
    fit, shuffled = odd.fit("y ~ x + h", DATA, **options), DATA.sample(frac=1, random_state=0)
    fit.save(tmp_path / "m.json")
    for model in (fit, odd.load(tmp_path / "m.json")):
        found = model.performance(shuffled)
        assert any(note.startswith("Apparent") for note in found.notes)
        close(found.brier, fit.performance().brier)
        assert "on new data" in " ".join(model.performance(made_up(1)).notes)
    assert fit.validate(data=DATA).title == "Validation on the training rows"


def test_training_rows_among_new_ones_are_counted():
    assert "include 200 training rows" in odd.fit("y ~ x", DATA[:200]).performance(DATA).notes[-1]


def test_a_large_fit_profiles_a_number_that_few_rows_have():
    data, random = made_up(0, 120_000), np.random.default_rng(0)
    rows = np.r_[random.choice(np.flatnonzero(data["y"]), 22), np.flatnonzero(data["y"] == 0)[:3]]
    data["dose"] = 0.0
    data.loc[rows, "dose"] = random.uniform(0.5, 1.5, 25)
    fit = odd.fit("y ~ x + dose", data)
    auto, wald, profile = (fit.odds_ratios(interval=x) for x in ("auto", "wald", "profile"))
    close(auto["conf_high"], [wald["conf_high"][0], profile["conf_high"][1]])
    assert profile["conf_high"][1] > 1.2 * wald["conf_high"][1]


def test_a_search_leaves_rileys_sample_size_as_it_was():
    for seed in range(1, 5):
        noise = np.random.default_rng(seed).normal(size=(12, 300))
        data = DATA[["y", "x"]].assign(**{f"n{k}": x for k, x in enumerate(noise)})
        full, chosen = odd.fit("y ~ .", data), odd.stepwise("y ~ .", data, criterion="bic")
        close(chosen.check.sample_size()["needed"], full.check.sample_size()["needed"])


def test_the_calibration_plot_reaches_the_highest_prediction():
    fit = odd.fit("y ~ x", made_up(0, 3000).assign(y=lambda d: d["y"] * (d["amount"] > 2)))
    (axis,) = fit.plot.calibration().axes
    assert (
        axis.get_xlim()[1] > fit.predict().max() > 2 * fit.calibration().groups["conf_high"].max()
    )
    close(
        max(line.get_xdata().max() for line in axis.lines if len(line.get_xdata()) > 10),
        fit.predict().max(),
    )


@pytest.mark.parametrize("seed", [1, 62, 66, 147])
def test_each_firth_limit_is_reached(seed):
    """With a skewed column the penalised likelihood has several peaks."""
    random = np.random.default_rng(seed)
    n, k = random.integers(15, 50), random.integers(2, 4)
    x = np.c_[np.ones(n), random.lognormal(0, 1.2, n), random.normal(size=(n, k - 1))].round(2)
    y = 1 * (random.random(n) < special.expit(x[:, 1:] @ random.normal(size=k) * 2.5 - 1))
    data = {"y": y, **{f"x{j}": x[:, j] for j in range(1, k + 1)}}
    table = odd.fit("y ~ .", data, method="firth").coefficients("profile")

    def deviance(beta):
        linear = x @ beta
        weights = special.expit(linear) * special.expit(-linear)
        penalty = max(np.linalg.slogdet(x.T * weights @ x)[1], -1e4)
        return -2 * special.log_expit((2 * y - 1) * linear).sum() - penalty

    for j in range(k + 1):
        for limit in (table["conf_low"][j], table["conf_high"][j]):
            others = np.delete(table["estimate"], j)
            least = min(
                optimize.minimize(lambda u, j=j, v=limit: deviance(np.insert(u, j, v)), start).fun
                for start in (0 * others, others, 2 * others, 4 * others)
            )
            assert least - deviance(table["estimate"]) > 3.84


def test_a_firth_fit_is_searched_by_the_plain_likelihood_everywhere():
    formula, data = "low ~ smoke + age + lwt + ht + ftv", example("birthwt")
    fit, plain = odd.stepwise(formula, data, method="firth"), odd.stepwise(formula, data)
    assert fit.terms == plain.terms
    expected = odd.fit(plain.formula, data, method="firth")
    close(fit.coefficients()["estimate"], expected.coefficients()["estimate"])


def test_a_wholly_separated_ordinal_fit_has_one_sided_limits():
    x = np.arange(12.0)
    fit = odd.fit("y ~ x", {"y": np.repeat([1, 2, 3], 4), "x": x}, family="ordinal")
    row = fit.odds_ratios().row("x")
    slope = np.log(row["conf_low"])

    def deviance(cuts):
        below = special.expit(np.r_[-np.inf, cuts, np.inf][:, None] - slope * x)
        return -2 * np.log(np.diff(below, axis=0)[np.repeat([0, 1, 2], 4), np.arange(12)]).sum()

    close(optimize.minimize(deviance, slope * np.array([3.5, 7.5])).fun, 3.841459, 1e-5)
    assert row["conf_high"] == np.inf
