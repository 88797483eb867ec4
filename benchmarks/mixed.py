"""One random intercept against GPBoost, from a frame to standard errors."""

import sys

import numpy as np
from common import duration, make_data, peak_bytes, report, run, timed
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


def growth(name):
    def cost(scale):
        data, formula = grouped(100_000 * scale, 2_000 * scale)

        def fit():
            return odd.fit(formula, data).coefficients()

        return timed(fit)[0], peak_bytes(fit)

    (time, memory), (more_time, more_memory) = cost(1), cost(10)
    remark = f"{more_time / time:.1f} times the time, {more_memory / memory:.1f} times the memory"
    print(f"| {name} | {duration(more_time)} | | | | {remark} ({more_memory / 1e6:.0f} MB) |")


JOBS = {
    "random intercept, 100,000 rows, 2,000 groups, 10 columns": intercept,
    "ten times the rows and groups": growth,
}

if __name__ == "__main__":
    run(JOBS, sys.argv[1:])
