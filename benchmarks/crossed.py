"""Crossed and nested random effects against GPBoost, from a frame to standard errors."""

import sys

import numpy as np
from common import growth, make_data, report, run, timed
from scipy import special

import oddsmith as odd


def grouped_data(rows, first, second, nested=False):
    data, formula = make_data(rows, 10)
    random = np.random.default_rng(2)
    a = random.integers(0, first, rows)
    b = a % second if nested else random.integers(0, second, rows)
    linear = odd.fit(formula, data).predict(scale="link")
    linear = linear + random.normal(0, 0.8, first)[a] + random.normal(0, 0.5, second)[b]
    y = (random.random(rows) < special.expit(linear)).astype(int)
    return data.assign(y=y, a=a, b=b), formula + " + (1 | a) + (1 | b)"


def with_gpboost(data):
    """By Cholesky: its iterative method is slower here, and gives no standard errors."""
    import gpboost

    x = np.column_stack([np.ones(len(data)), data.filter(like="x")])
    model = gpboost.GPModel(
        group_data=data[["a", "b"]].to_numpy(),
        likelihood="bernoulli_logit",
        matrix_inversion_method="cholesky",
    )
    model.fit(y=data["y"].to_numpy(), X=x)
    return np.asarray(model.get_coef(std_err=True))[1], -model.get_current_neg_log_likelihood()


def crossed(name):
    data, formula = grouped_data(50_000, 1_000, 100)
    seconds, table = timed(lambda: odd.fit(formula, data).coefficients())
    peer, (errors, log_likelihood) = timed(lambda: with_gpboost(data))
    assert np.allclose(table["std_error"], errors, 0.02, 0)
    ahead = odd.fit(formula, data).statistics.log_likelihood - log_likelihood
    assert ahead > -1e-6
    report(name, seconds, {"GPBoost": peer}, 3, f"its log likelihood is {ahead:.2g} lower")


def ten_times(name, small, large, nested=False):
    growth(name, grouped_data(*small, nested), grouped_data(*large, nested))


JOBS = {
    "crossed, 50,000 rows, 1,000 by 100 groups": crossed,
    "ten times the rows": lambda name: ten_times(name, (50_000, 1_000, 100), (500_000, 1_000, 100)),
    "ten times the rows and both groupings": lambda name: ten_times(
        name, (50_000, 1_000, 100), (500_000, 10_000, 1_000)
    ),
    "nested, ten times 50,000 rows in 10,000 groups in 2,000": lambda name: ten_times(
        name, (50_000, 10_000, 2_000), (500_000, 100_000, 20_000), nested=True
    ),
}

if __name__ == "__main__":
    run(JOBS, sys.argv[1:])
