"""One random intercept against GPBoost, from a frame to standard errors."""

import sys

import numpy as np
from common import growth, make_data, report, run, timed
from scipy import special

import oddsmith as odd


def grouped(rows, groups):
    data, formula = make_data(rows, 10)
    random, linear = np.random.default_rng(4), odd.fit(formula, data).predict(scale="link")
    data["site"] = random.integers(0, groups, rows)
    linear += random.normal(0, 0.8, groups)[data["site"]]
    data["y"] = (random.random(rows) < special.expit(linear)).astype(int)
    return data, f"{formula} + (1 | site)"


def intercept(name):
    import gpboost

    data, formula = grouped(100_000, 2_000)

    def with_gpboost():
        model = gpboost.GPModel(group_data=data["site"].to_numpy(), likelihood="bernoulli_logit")
        columns = np.c_[np.ones(len(data)), data.drop(columns=["y", "site"])]
        model.fit(y=data["y"].to_numpy(), X=columns)
        return model.get_coef(std_err=True).to_numpy()

    seconds, table = timed(lambda: odd.fit(formula, data).coefficients())
    peer, (estimates, _) = timed(with_gpboost)
    # GPBoost stops at the Laplace approximation, which is close in groups of fifty.
    assert np.abs((table["estimate"] - estimates) / table["std_error"]).max() < 0.2
    report(name, seconds, {"GPBoost": peer}, 3)


def ten_times(name):
    growth(name, grouped(100_000, 2_000), grouped(1_000_000, 20_000))


JOBS = {
    "random intercept, 100,000 rows, 2,000 groups, 10 columns": intercept,
    "ten times the rows and groups": ten_times,
}

if __name__ == "__main__":
    run(JOBS, sys.argv[1:])
