"""One fit, from frame and formula to coefficients and standard errors, beside four peers.

python benchmarks/fits.py [words in a job's name]
"""

import sys
import warnings
from functools import partial

import glum
import numpy as np
import polars as pl
import rustystats
import statsmodels.formula.api as smf
from common import make_data, peak_bytes, report, run, timed
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import oddsmith as odd

warnings.simplefilter("ignore")


def with_oddsmith(data, formula):
    table = odd.fit(formula, data).coefficients()
    return table["estimate"], table["std_error"]


def with_statsmodels(data, formula):
    result = smf.logit(formula, data).fit(disp=0)
    return result.params.to_numpy(), result.bse.to_numpy()


def with_glum(data, formula):
    model = glum.GeneralizedLinearRegressor(
        family="binomial", alpha=0, drop_first=True, gradient_tol=1e-8
    )
    x, y = data.drop(columns="y"), data["y"]
    model.fit(x, y)
    errors = model.std_errors(x, y, dispersion=1.0, robust=False, expected_information=True)
    return np.r_[model.intercept_, model.coef_], errors


def with_sklearn(data, formula):
    numbers = data.filter(regex="^x").to_numpy()
    dummies = [
        sparse.csr_array((np.ones(len(data)), column.cat.codes, np.arange(len(data) + 1)))[:, 1:]
        for _, column in data.filter(regex="^f").items()
    ]
    wide = sum(part.shape[1] for part in dummies) > 100
    ones = np.ones((len(data), 1))
    if wide:
        x = sparse.hstack([ones, numbers, *dummies], format="csr")
    else:
        x = np.hstack([ones, numbers, *(part.toarray() for part in dummies)])
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8, fit_intercept=False)
    fitted = model.fit(x, data["y"]).predict_proba(x)[:, 1]
    roots = np.sqrt(fitted * (1 - fitted))[:, None]
    weighted = x.multiply(roots).tocsr() if wide else x * roots
    information = weighted.T @ weighted
    covariance = np.linalg.inv(information.toarray() if wide else information)
    return model.coef_[0], np.sqrt(np.diag(covariance))


def with_rustystats(data, formula):
    terms = {
        name: {"type": "linear" if name[0] == "x" else "categorical"} for name in data.columns[1:]
    }
    result = rustystats.glm_dict("y", terms, data, family="binomial").fit()
    return np.asarray(result.params), np.asarray(result.bse())


def disagreement(ours, theirs):
    """The largest gap in an estimate, in standard errors, or in a standard error, relatively."""
    (estimate, error), (other, other_error) = (
        (values[np.argsort(values / errors)], errors[np.argsort(values / errors)])
        for values, errors in (
            ours,
            theirs,
        )  # Sorted, as the peers order their columns differently.
    )
    return max(np.abs((estimate - other) / error).max(), np.abs(other_error / error - 1).max())


def compare(name, rows, numbers, levels, target):
    data, formula = make_data(rows, numbers, levels)
    as_polars = pl.from_pandas(data).with_columns(pl.col(pl.Categorical).cast(pl.String))
    seconds, ours = timed(partial(with_oddsmith, data, formula))
    peers, gaps = {}, {}
    for peer in (with_statsmodels, with_glum, with_sklearn, with_rustystats):
        label = peer.__name__.removeprefix("with_")
        if rows * (numbers + sum(levels)) > 1e8 and label in ("statsmodels", "rustystats"):
            continue  # Their dense matrices would take over 10 GB.
        peers[label], theirs = timed(
            partial(peer, as_polars if label == "rustystats" else data, formula)
        )
        gaps[label] = disagreement(ours, theirs)
    assert min(gaps.values()) < 1e-5, gaps
    remark = "; ".join(f"{peer} differs by {gap:.0e}" for peer, gap in gaps.items() if gap > 1e-3)
    if rows >= 1_000_000:
        script = partial(with_oddsmith, data, formula)
        remark += f" extra memory {peak_bytes(script) / data.memory_usage().sum():.0%} of the frame"
    report(name, seconds, peers, target, remark.strip())


JOBS = {
    "500 rows, 8 numbers and 2 factors": (500, 8, (3, 4), 2),
    "100,000 rows, 15 numbers and 4 factors": (100_000, 15, (3, 5, 8, 12), 4),
    "1,000,000 rows, 20 numbers": (1_000_000, 20, (), 6),
    "1,000,000 rows, 60 numbers": (1_000_000, 60, (), 6),
    "1,000,000 rows, 30 numbers and 4 factors": (1_000_000, 30, (3, 5, 10, 30), 6),
    "50,000 rows, 300 numbers": (50_000, 300, (), 3),
    "500,000 rows, 10 numbers, factors of 200 and 400 levels": (500_000, 10, (200, 400), 6),
}

if __name__ == "__main__":
    run(
        {
            name: partial(lambda shape, name: compare(name, *shape), shape)
            for name, shape in JOBS.items()
        },
        sys.argv[1:],
    )
