"""One fit on awkward inputs, beside the two fastest peers.

python benchmarks/inputs.py [ROWS] [words in a job's name]

For one core, run it under `taskset -c 0`.
"""

import sys
import warnings
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import rustystats
from common import make_data, peak_bytes, report, run, timed
from scipy.interpolate import CubicSpline
from sklearn.linear_model import LogisticRegression

import oddsmith as odd

ROWS = next((int(word) for word in sys.argv[1:] if word.isdigit()), 1_000_000)


@dataclass
class Job:
    data: pd.DataFrame
    as_polars: bool = False
    splines: list = field(default_factory=list)
    interactions: list = field(default_factory=list)  # Pairs of a factor and a number.
    weights: str | None = None

    @property
    def numbers(self):
        return [name for name in self.data if name[0] == "x" and name not in self.splines]

    @property
    def factors(self):
        return [name for name in self.data if name[0] == "f"]


def with_oddsmith(job, data):
    terms = [*job.numbers, *job.factors, *(f"ns({x}, 4)" for x in job.splines)]
    formula = "y ~ " + " + ".join([*terms, *map(":".join, job.interactions)])
    fit = odd.fit(formula, data, weights=job.weights)
    fit.coefficients()
    return lambda: fit.statistics.deviance


def with_sklearn(job, data):
    data = data.dropna()
    columns = [np.ones(len(data)), *(data[name].to_numpy() for name in job.numbers)]
    dummies = {}
    for name in job.factors:
        codes, levels = pd.factorize(data[name])
        dummies[name] = [codes == k for k in range(1, len(levels))]
        columns += dummies[name]
    columns += [
        one * data[x].to_numpy() for factor, x in job.interactions for one in dummies[factor]
    ]
    for name in job.splines:
        knots = np.quantile(data[name], np.linspace(0, 1, 5))
        columns += list(CubicSpline(knots, np.eye(5)[:, 1:], bc_type="natural")(data[name]).T)
    x, y = np.array(columns, dtype=float).T, data["y"].to_numpy()
    weights = np.ones(len(y)) if job.weights is None else data[job.weights].to_numpy()
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8, fit_intercept=False)
    fitted = model.fit(x, y, weights).predict_proba(x)[:, 1]
    weighted = x * np.sqrt(weights * fitted * (1 - fitted))[:, None]
    np.linalg.inv(weighted.T @ weighted)
    return lambda: -2 * weights @ np.log(np.where(y == 1, fitted, 1 - fitted))


def with_rustystats(job, data):
    terms = {name: {"type": "linear"} for name in job.numbers}
    terms |= {name: {"type": "categorical"} for name in job.factors}
    terms |= {name: {"type": "ns", "df": 5} for name in job.splines}
    products = [{f: terms[f], x: terms[x], "include_main": False} for f, x in job.interactions]
    result = rustystats.glm_dict(
        "y", terms, data.drop_nulls(), products, family="binomial", weights=job.weights
    ).fit()
    result.bse()
    return lambda: result.deviance


def base(numbers=20, levels=(3, 8), rate=0.0):
    return make_data(ROWS, numbers, levels, seed=11, rate=rate)[0]


def as_text(data):
    return data.astype({name: str for name in data if name[0] == "f"})


def with_gaps(data):
    random = np.random.default_rng(0)
    return data.assign(**{x: data[x].mask(random.random(ROWS) < 0.02) for x in ("x0", "x5", "f0")})


def with_a_rare_level(data):
    rows = [*np.flatnonzero(data["y"] == 0)[5:4000:500], *np.flatnonzero(data["y"])[5:4000:1000]]
    data["f1"] = data["f1"].cat.add_categories("rare")
    data.loc[rows, "f1"] = "rare"
    return data


JOBS = {
    "categoricals": lambda: Job(base()),
    "text columns": lambda: Job(as_text(base())),
    "text columns, polars": lambda: Job(as_text(base()), as_polars=True),
    "Python strings": lambda: Job(base().astype({"f0": object, "f1": object})),
    "missing values": lambda: Job(with_gaps(base())),
    "missing values, polars": lambda: Job(with_gaps(base()), as_polars=True),
    "integers and float32": lambda: Job(
        base()
        .astype({f"x{j}": np.float32 for j in range(10)})
        .assign(**{f"x{j}": np.random.default_rng(j).integers(0, 90, ROWS) for j in range(10, 20)})
    ),
    "factors by numbers": lambda: Job(
        base(), interactions=[("f0", "x0"), ("f1", "x1"), ("f1", "x2")]
    ),
    "splines": lambda: Job(base(), splines=["x0", "x1", "x2"]),
    "weights": lambda: Job(base().assign(w=np.arange(ROWS) % 3 + 1.0), weights="w"),
    "rare events": lambda: Job(base(rate=-6)),
    "sorted by outcome": lambda: Job(base().sort_values("y", ignore_index=True)),
    "a rare level": lambda: Job(with_a_rare_level(base())),
}


def compare(make, name):
    job = make()
    in_polars = pl.from_pandas(job.data).with_columns(pl.col(pl.Categorical).cast(pl.String))
    ours = partial(with_oddsmith, job, in_polars if job.as_polars else job.data)
    seconds, deviance = timed(ours, budget=1.5)
    peers, gaps = {}, {}
    for label, peer, data in (
        ("scikit-learn", with_sklearn, job.data),
        ("rustystats", with_rustystats, in_polars),
    ):
        peers[label], theirs = timed(partial(peer, job, data), budget=1.5)
        gaps[label] = abs(theirs() / deviance() - 1)
    assert min(gaps.values()) < 1e-9, gaps
    remarks = [f"{peer}'s deviance is off by {gap:.0e}" for peer, gap in gaps.items() if gap > 1e-7]
    memory = f"{peak_bytes(ours) / in_polars.estimated_size():.0%} extra memory"
    report(name, seconds, peers, 6 if ROWS >= 1e6 else 4, "; ".join([memory, *remarks]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    words = [word for word in sys.argv[1:] if not word.isdigit()]
    run({name: partial(compare, make) for name, make in JOBS.items()}, words)
