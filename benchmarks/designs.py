"""Ordinal, multinomial, survey and GEE fits beside their peers, from frame to standard errors."""

import sys

import numpy as np
import polars as pl
from common import growth, in_r, make_data, report, run, timed

import oddsmith as odd

GEE = {"cluster": "id", "correlation": "exchangeable"}


def ordinal(name):
    data, formula = make_data(200_000, 20)
    linear = odd.fit(formula, data).predict(scale="link")
    latent = linear + np.random.default_rng(2).logistic(size=len(data))
    data["y"] = np.digitize(latent, np.quantile(latent, [0.15, 0.4, 0.7, 0.9]))
    seconds, table = timed(lambda: odd.fit(formula, data, family="ordinal").coefficients())
    peers = {}
    for peer, code in {
        "clm": "library(ordinal); d$y <- factor(d$y);; m <- suppressWarnings(clm(y ~ ., data = d))",
        "orm": f"library(rms);; m <- orm({formula}, data = d)",
    }.items():
        runs = [in_r(data, code + "; tail(unname(sqrt(diag(vcov(m)))), 20)") for _ in range(3)]
        peers[peer] = np.median([seconds for seconds, _ in runs])
        assert np.allclose(table["std_error"][-20:], runs[0][1], 1e-3, 0)
    report(name, seconds, peers, 20)


def four_levels(rows):
    data, formula = make_data(rows, 20)
    random, x = np.random.default_rng(2), data.drop(columns="y").to_numpy()
    linear = (x - x.mean(axis=0)) / x.std(axis=0) @ random.normal(0, 0.2, (20, 4))
    data["y"] = (linear + random.gumbel(size=linear.shape)).argmax(axis=1)
    return data, formula


def multinomial(name):
    from sklearn.linear_model import LogisticRegression

    data, formula = four_levels(200_000)

    def with_sklearn():
        x = data.drop(columns="y").to_numpy()
        model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(x, data["y"])
        p, x = model.predict_proba(x)[:, 1:].T, np.c_[np.ones(len(x)), x]
        upper = {
            (j, k): x.T * (p[j] * ((j == k) - p[k])) @ x for k in range(3) for j in range(k + 1)
        }
        information = np.block([[upper[min(j, k), max(j, k)] for k in range(3)] for j in range(3)])
        return np.sqrt(np.linalg.inv(information).diagonal())

    seconds, table = timed(lambda: odd.fit(formula, data, family="multinomial").coefficients())
    peer, errors = timed(with_sklearn)
    assert np.allclose(table["std_error"], errors, 1e-5, 0)
    report(name, seconds, {"scikit-learn": peer}, 5)


def clusters_of_five(rows):
    data, formula = make_data(rows, 10)
    random, cluster = np.random.default_rng(4), np.arange(rows) // 5
    linear = odd.fit(formula, data).predict(scale="link") + random.normal(size=rows // 5)[cluster]
    return data.assign(y=1 * (linear + random.logistic(size=rows) > 0), id=cluster), formula


def gee(name):
    data, formula = clusters_of_five(100_000)
    seconds, table = timed(lambda: odd.fit(formula, data, **GEE).coefficients())
    fit = f"geeglm({formula}, binomial, d, id = id, corstr = 'exchangeable')"
    runs = [in_r(data, f"library(geepack);; unname(sqrt(diag(vcov({fit}))))") for _ in range(3)]
    assert np.allclose(table["std_error"], runs[0][1], 1e-4, 0)
    report(name, seconds, {"geeglm": np.median([seconds for seconds, _ in runs])}, 20)


def survey(name):
    import svy

    data, formula = make_data(200_000, 20)
    random, columns = np.random.default_rng(3), list(data.columns[1:])
    design = {"w": random.lognormal(0, 0.7, len(data)), "psu": random.integers(0, 4, len(data))}
    data = pl.from_pandas(data.assign(**design, stratum=random.integers(0, 100, len(data))))
    options = {"sampling_weights": "w", "cluster": "psu", "sampling_strata": "stratum"}

    def with_svy():
        sample = svy.Sample(data, svy.Design(stratum="stratum", psu="psu", wgt="w"))
        return sample.glm.fit(y="y", x=columns, family="binomial").coefs

    seconds, table = timed(lambda: odd.fit(formula, data, **options).coefficients())
    peer, theirs = timed(with_svy)
    assert np.allclose(table["std_error"], [one.se for one in theirs], 1e-4, 0)
    report(name, seconds, {"svy": peer}, 4)


JOBS = {
    "ordinal, 5 levels, 200,000 rows, 20 columns": ordinal,
    "multinomial, 4 levels, 200,000 rows, 20 columns": multinomial,
    "GEE, 20,000 clusters, 100,000 rows, 10 columns": gee,
    "survey, 400 PSUs in 100 strata, 200,000 rows, 20 columns": survey,
    "multinomial, ten times the rows": lambda name: growth(
        name, four_levels(200_000), four_levels(2_000_000), family="multinomial"
    ),
    "GEE, ten times the rows and clusters": lambda name: growth(
        name, clusters_of_five(100_000), clusters_of_five(1_000_000), **GEE
    ),
}

if __name__ == "__main__":
    run(JOBS, sys.argv[1:])
