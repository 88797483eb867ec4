"""Conditional logistic regression against R's survival package, from a frame to standard errors."""

import sys

import numpy as np
from common import growth, in_r, make_data, report, run, timed

import oddsmith as odd


def matched_sets(sets, size, cases=1):
    data, formula = make_data(sets * size, 20)
    linear = odd.fit(formula, data).predict(scale="link")
    latent = (linear + np.random.default_rng(2).gumbel(size=len(data))).reshape(sets, size)
    data["y"] = (latent.argsort().argsort() >= size - cases).ravel().astype(int)
    return data.assign(set=np.arange(len(data)) // size), formula + " + strata(set)"


def against_clogit(name, data, formula, methods, target):
    seconds, table = timed(lambda: odd.fit(formula, data).coefficients())
    peers = {}
    for method in methods:
        code = f'library(survival);; m <- clogit({formula}, d, method = "{method}")'
        peers[f"clogit, {method}"], errors = in_r(data, code + "; unname(sqrt(diag(vcov(m))))")
        assert np.allclose(table["std_error"], errors, 1e-5, 0)
    report(name, seconds, peers, target)


def one_case(name):
    """With one case a set, Breslow's approximation is exact."""
    against_clogit(name, *matched_sets(40_000, 5), ("breslow", "exact"), 20)


def several_cases(name):
    against_clogit(name, *matched_sets(200, 20, 6), ("exact",), "")


def ten_times(name):
    growth(name, matched_sets(40_000, 5), matched_sets(400_000, 5))


JOBS = {
    "conditional, 40,000 sets of 5, 20 columns": one_case,
    "conditional, 200 sets of 20 with 6 cases each, 20 columns": several_cases,
    "conditional, 400,000 sets of 5, 20 columns": ten_times,
}

if __name__ == "__main__":
    run(JOBS, sys.argv[1:])
