"""What the tests share: R's answers, made-up data and a plain reference solver."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import oddsmith as odd
from oddsmith.loading.examples import example_path

HERE = Path(__file__).parent
example = functools.cache(odd.example)


@functools.cache
def answers(name):
    return json.loads((HERE / "r" / f"{name}.json").read_text(encoding="utf-8"))


def study_file(name):
    """A study of some design, whether it is for the tests alone or is a bundled example."""
    path = HERE / "designs" / f"{Path(name).stem}.csv"
    return path if path.exists() else example_path(path.stem)


def close(actual, expected, rtol=1e-7, atol=1e-10):
    np.testing.assert_allclose(
        np.asarray(actual, dtype=float), np.asarray(expected, dtype=float), rtol, atol
    )


def bare(name):
    """A coefficient's name without the brackets and quotes in which R and oddsmith differ."""
    return re.sub(r"[\[\]`]", "", name)


def agrees(fit, expected, rtol=1e-7):
    table = fit.coefficients()
    close(table["estimate"], expected["coef"], rtol)
    close(table["std_error"], expected["se"], rtol)


def same_fit(first, second, tolerance=1e-8):
    one, other = first.coefficients(), second.coefficients()
    assert list(one["term"]) == list(other["term"])
    close(one["estimate"] / one["std_error"], other["estimate"] / one["std_error"], 0, tolerance)
    close(one["std_error"], other["std_error"], 10 * tolerance, 0)
    close(first.statistics.deviance, second.statistics.deviance, 1e-10)


def made_up(seed, rows=300, levels=4):
    """Three outcomes (y, count and amount) of correlated numbers and two factors."""
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    z = 0.5 * x + random.normal(size=rows)
    g, h = random.integers(0, levels, rows), random.integers(0, 3, rows)
    linear = -0.3 + 0.8 * x - 0.5 * z + 0.4 * (g % 3 - 1) + 0.3 * (h == 1)
    return pd.DataFrame(
        {
            "y": (random.random(rows) < 1 / (1 + np.exp(-linear))).astype(int),
            "count": random.poisson(np.exp(linear / 2)),
            "amount": linear + random.normal(size=rows),
            "x": x,
            "z": z,
            "g": [f"g{k}" for k in g],
            "h": np.array(["a", "b", "c"])[h],
            "w": random.integers(0, 4, rows),
        }
    )


def with_design(data):
    """Adds an ordered outcome, and a survey whose PSUs' numbers repeat in each stratum."""
    position = np.arange(len(data))
    return data.assign(
        grade=np.digitize(data["amount"], [-1.2, -0.2, 0.9]) + 1,
        stratum=position % 4,
        psu=position // 4 % 6,
        psus=20 + 5 * (position % 4),
        share=1 + position * 7 % 11 / 4,
        site=position % 15,
    )


SURVEY = {
    "sampling_weights": "share",
    "sampling_strata": "stratum",
    "cluster": "psu",
    "fpc": "psus",
}


def plain_logistic(x, y, weights=None, offset=0.0):
    """Textbook Newton on a whole matrix: coefficients, covariance and deviance."""
    weights = np.ones(len(y)) if weights is None else np.asarray(weights)
    y, beta = np.asarray(y), np.zeros(x.shape[1])
    for step in range(60):
        p = 1 / (1 + np.exp(-(x @ beta + offset)))
        covariance = np.linalg.inv(x.T @ (x * (weights * p * (1 - p))[:, None]))
        change = covariance @ (x.T @ (weights * (y - p)))
        beta = beta + change * (0.5 if step < 4 else 1)
        if np.abs(change).max() < 1e-12:
            break
    return beta, covariance, -2 * weights @ np.log(np.where(y == 1, p, 1 - p))


def matrix_of(fit):
    return fit._model.training.rows.matrix.to_array()


def same_table(table, expected, columns=None):
    assert table.columns == expected.columns
    for name in columns or table.columns:
        if table[name].dtype.kind == "f":
            close(table[name], expected[name], 1e-6, 1e-9)
        else:
            assert list(table[name]) == list(expected[name])


def large_and_untidy(rows=6000):
    """Sorted by outcome, with gaps, and with levels that only the last rows have."""
    random, position = np.random.default_rng(5), np.arange(rows)
    data = pl.from_pandas(made_up(3, rows)).sort("y", maintain_order=True)
    k = random.integers(1, 4, rows)
    data = data.with_columns(
        k=k,
        noise=random.normal(size=rows),
        gappy=np.where((random.random(rows) < 0.1) | (position < 701), np.nan, random.random(rows)),
        share=random.uniform(0.5, 3, rows),
        patient=np.array([f"P{n}" for n in random.integers(0, 900, rows)]),
        id=random.permutation(rows),
        year=2000 + random.integers(0, 20, rows),
        day=np.datetime64("2020-01-01") + random.integers(0, 900, rows),
        died=pl.col("y").replace_strict({0: "no", 1: "yes"}),
        rare=np.where(position > rows - 9, "r", "common"),
        grade=np.digitize(data["amount"], [-1.2, -0.2, 0.9]) + 1,
        stratum=position // 1700,
        psu=position % 7,
        psus=20 + position // 1700,
    ).fill_nan(None)
    late = data.sample(40, seed=1).with_columns(g=pl.lit("a late one"), k=0, id=pl.col("id") + rows)
    return pl.concat([data, late.with_columns(id=np.arange(40) + rows)], how="vertical_relaxed")


MODELS = {
    "plain": ("y ~ x + z + g * h", {}),
    "discrete": ("died ~ h + I(x > 0)", {}),
    "gaps and a filter": ("y ~ x + gappy + day", {"where": "z > quantile(z, 0.2) & h != 'c'"}),
    "learned": ("y ~ ns(scale(x), 3) + poly(z, 2) + bins(noise, 3) + cut(share, 3)", {}),
    "levels": ("y ~ relevel(factor(k), 2) + lump(g, n = 2) + recode(w, `0` = 'none')", {}),
    "components": ("y ~ pca(x, z, noise, n = 2) + pls(share, gappy, n = 1)", {}),
    "tree": ("y ~ bins(x, 3, 'tree') + u", {"derive": {"u": "center(z)"}}),
    "dot": ("y ~ . - died - patient - rare - amount - count", {}),
    "ill-conditioned": ("y ~ year + I(year^2) + x + I(2 * x)", {}),
    "weights": ("y ~ x + g", {"weights": "w", "se": "robust"}),
    "sampling weights": ("y ~ x + g", {"sampling_weights": "share"}),
    "clusters": ("y ~ x + g", {"cluster": "patient"}),
    "grouped": ("cbind(count, w) ~ x + h", {}),
    "separated": ("y ~ x + rare", {}),
    "case-control": ("y ~ x + h", {"design": "case-control", "prevalence": 0.05}),
    "poisson": ("count ~ x + h + offset(log(share))", {"family": "poisson"}),
    "linear": ("amount ~ x + g", {"family": "gaussian", "cluster": "year"}),
    "few clusters": ("y ~ x + g", {"cluster": "year"}),
    "probit": ("y ~ x + g", {"link": "probit"}),
    "risk ratios": ("died ~ x + h", {"family": "poisson"}),
    "ordinal": ("grade ~ x + g + gappy", {"family": "ordinal", "weights": "w"}),
    "ordinal, separated": ("I(ifelse(rare == 'r', 4, grade)) ~ x + rare", {"family": "ordinal"}),
    # The first rows all lack `gappy`, and the subpopulation has no rows in one stratum or one PSU.
    "survey": ("y ~ x + g + gappy", SURVEY),
    "subpopulation": ("y ~ x + h", SURVEY | {"where": "stratum != 1 & psu != 3 & z > 0"}),
    "strata alone": ("y ~ x + gappy", {"sampling_weights": "share", "sampling_strata": "stratum"}),
    "survey, ordinal": ("grade ~ x + gappy", SURVEY | {"family": "ordinal", "where": "psu != 3"}),
}
