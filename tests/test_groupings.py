"""A formula's groups, and what keeps to them: other terms, crude fits and comparisons."""

import numpy as np
import pytest
from scipy import stats
from support import close, example, made_up, same_fit, with_design

import oddsmith as odd

INFERT, DATA = example("infert"), with_design(made_up(0))


def test_several_strata_terms_are_crossed():
    both = odd.fit("case ~ spontaneous + strata(education) + strata(stratum)", INFERT)
    same_fit(both, odd.fit("case ~ spontaneous + strata(stratum)", INFERT))


@pytest.mark.parametrize("matched", ["education", "age"])
def test_a_matching_variable_has_no_odds_ratio_within_an_interaction(matched):
    fit = odd.fit(f"case ~ induced + induced:{matched} + strata(stratum)", INFERT)
    table = fit.odds_ratios(matched)
    assert (
        np.isnan(table["conf_low"]).all()
        and np.isfinite(fit.odds_ratios("induced")["conf_low"]).all()
    )


def test_a_dot_skips_derived_groups():
    fit = odd.fit("y ~ . + strata(own)", DATA[["y", "x", "site"]], derive={"own": "site"})
    assert fit.terms == ["x"]


def test_a_crude_fit_keeps_its_groups():
    fit = odd.fit("y ~ x + z + (0 + x | site)", DATA, quadrature=1)
    expected = odd.fit("y ~ z + (1 | site)", DATA, quadrature=1).odds_ratios()
    close(fit.crude_and_adjusted("z")["crude_conf_low"], expected["conf_low"])


def test_sets_are_compared_by_their_rows():
    fits = [
        odd.fit(f"case ~ {right} + strata(s)", INFERT, derive={"s": sets})
        for right, sets in (("induced", "education"), ("induced + spontaneous", "stratum"))
    ]
    with pytest.raises(odd.OptionError, match="different matched sets"):
        odd.compare(*fits)


def test_comparisons_of_mixed_models():
    cattle = example("cbpp")
    plain, mixed, wider = (
        odd.fit(f"cbind(incidence, size - incidence) ~ period{more}", cattle)
        for more in ("", " + (1 | herd)", " + I(herd > 7) + (1 | herd)")
    )
    table, t = odd.compare(plain, mixed, wider), wider.coefficients()["statistic"][2]
    close(table["statistic"][1], plain.statistics.deviance - mixed.statistics.deviance)
    close(table["p_value"][2], 2 * stats.t.sf(abs(t), 15 - 2), 1e-6)


@pytest.mark.parametrize(
    ("formula", "family"),
    [("y ~ x + sure + (1 | site)", "binomial"), ("grade ~ sure", "multinomial")],
)
def test_a_risk_that_separation_decides_has_no_limits(formula, family):
    data = DATA.assign(sure=1 * ((DATA["y"] == 1) & (DATA["grade"] == 2) & (DATA["w"] > 1)))
    table = odd.fit(formula, data, family=family).standardized("sure")
    assert np.isnan(table.take(table["term"] == "sure[1]")["conf_low"]).all()


@pytest.mark.parametrize(
    ("formula", "family"), [("y ~ x + (1 | site)", "binomial"), ("grade ~ x", "multinomial")]
)
def test_case_control_data_keep_their_odds_ratios_and_lose_their_risks(formula, family):
    fit = odd.fit(formula, DATA, family=family, design="case-control")
    same_fit(fit, odd.fit(formula, DATA, family=family))
    with pytest.raises(odd.NotApplicableError, match="case-control"):
        fit.predict()
    with pytest.raises(odd.OptionError, match="cannot correct"):
        odd.fit(formula, DATA, family=family, design="case-control", prevalence=0.1)
