"""Default tests and checks keep their size when the truth is known."""

import numpy as np
import pytest
from scipy import special, stats

import oddsmith as odd


def keeps_its_size(rejections):
    """Whether the runs are in keeping with a rate of 5%."""
    return sum(rejections) <= stats.binom.ppf(0.995, len(rejections), 0.05)


@pytest.mark.parametrize("clusters", [10, 30])
def test_null_terms_with_few_clusters(clusters):
    found = []
    for seed in range(250):
        random = np.random.default_rng(seed)
        site = np.repeat(np.arange(clusters), random.integers(8, 50, clusters))
        risk = special.expit(-0.5 + 0.7 * random.normal(size=clusters)[site])
        data = {"site": site, "arm": site % 2, "f": random.integers(0, 5, len(site))}
        data["y"] = random.binomial(1, risk)
        found.append(odd.fit("y ~ arm + factor(f)", data, cluster="site").term_tests()["p_value"])
    assert not np.isnan(found).any() and all(map(keeps_its_size, np.transpose(found) < 0.05))


@pytest.mark.parametrize("family", ["binomial", "ordinal"])
def test_checks_and_limits_under_sampling_weights(family):
    alarms, misses = [], []
    for seed in range(120):
        random = np.random.default_rng(seed)
        data = {"x": random.normal(size=600), "w": random.lognormal(0, 0.8, 600)}
        cuts = [0] if family == "binomial" else [-1, 0, 1]
        data["y"] = np.digitize(0.6 * data["x"] + random.logistic(size=600), cuts)
        fit = odd.fit("y ~ x", data, family=family, sampling_weights="w")
        alarms.append(np.isin(fit.check()["status"], ["caution", "problem"]))
        row = fit.coefficients().row("x")
        misses.append(not row["conf_low"] < 0.6 < row["conf_high"])
    assert all(map(keeps_its_size, np.transpose(alarms))) and keeps_its_size(misses)
