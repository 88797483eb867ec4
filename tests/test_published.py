"""Published worked examples: tightly against R, and to the printed digits against the print."""

from decimal import Decimal

import numpy as np
import pytest
from support import answers, close, example

import oddsmith as odd
from oddsmith.inference.residuals import residual_quantiles

PUBLISHED = answers("published")
PIMA = {
    "grp.age": (
        'cut(age, c(20, 24, 30, 40, 50, Inf), c("21-25", "25-30", "31-40", "41-50", "50 +"))'
    ),
    "grp.preg": 'cut(pregnant, c(-1:3, 6, 9, Inf), c("0", "1", "2", "3", "4-6", "7-9", "10+"))',
}


def setting(case):
    name = PUBLISHED[case]["data"]
    if name == "pima":
        return example(name).drop_nulls(), {"derive": PIMA}
    if name == "mariokart":
        where = None if case.endswith("all_rows") else "total_pr < 100"
        return example(name), {"family": "gaussian", "where": where}
    if name == "vdt":
        return example(name), {"derive": {"exposure": 'relevel(exposure, "unexposed")'}}
    return example(name), {}


def fitted(case, formula=None):
    data, options = setting(case)
    return odd.fit(formula or PUBLISHED[case]["formula"], data, **options)


def searched(case, **how):
    data, options = setting(case)
    return odd.stepwise(PUBLISHED[case]["formula"], data, **options, **how)


def figures(fit):
    found = dict(vars(fit.statistics), f_statistic=fit.statistics.statistic)
    for row in fit.coefficients():
        name = row["term"].replace("[", "").replace("]", "")
        values = (
            row["estimate"],
            row["std_error"],
            row["statistic"],
            row["statistic"],
            row["p_value"],
        )
        found |= {
            f"{k}[{name}]": v for k, v in zip(("coef", "se", "z", "t", "p"), values, strict=True)
        }
        found[f"odds_ratio[{name}]"] = np.exp(min(row["estimate"], 50))
    for name, value in zip(
        ("min", "q1", "median", "q3", "max"), residual_quantiles(fit._model), strict=True
    ):
        found[f"deviance_residual[{name}]"] = value
    return found


def nested(smaller, larger):
    first, second = odd.compare(smaller, larger)
    return {
        "df_residual_reduced": first["df_residual"],
        "deviance_reduced": first["deviance"],
        "df_residual_full": second["df_residual"],
        "deviance_full": second["deviance"],
        "lr_df": second["df"],
        "lr_statistic": second["statistic"],
        "lr_p": second["p_value"],
    }


def check(case, found, apart=()):
    """Every figure of the case but those named `apart`."""
    for key, value in PUBLISHED[case]["r"].items():
        if key not in apart:
            close(found[key], value, 1e-7, 0)
    for key, printed in PUBLISHED[case]["printed"].items():
        if key in apart:
            continue
        if printed.startswith("<"):
            assert found[key] < float(printed[1:])
        else:
            # R's default stopping rule moves printed figures by up to 0.1%.
            close(
                found[key], float(printed), 1e-3, 0.5 * 10.0 ** Decimal(printed).as_tuple().exponent
            )


@pytest.mark.parametrize(
    "case",
    [
        "pima_full",
        "pima_reduced",
        "pima_final",
        "icu_age_sysbp",
        "icu_sex_interaction",
        "email_multiple",
        "mariokart_full",
        "mariokart_full_all_rows",
    ],
)
def test_fits(case):
    check(case, figures(fitted(case)))


@pytest.mark.parametrize(
    ("case", "smaller"),
    [
        ("icu_pulse_lr", "Survive ~ Age + SysBP"),
        ("icu_sex_lr", "Survive ~ SysBP"),
        ("icu_infection_interaction", "Survive ~ SysBP + factor(Infection)"),
    ],
)
def test_nested_models(case, smaller):
    fit = fitted(case)
    check(case, figures(fit) | nested(fitted(case, smaller), fit), apart=["p_of_rounded_statistic"])


def test_pima_forward_selection():
    expected = PUBLISHED["pima_forward_aic"]["r"]
    fit = searched("pima_forward_aic", direction="forward", keep=["insulin", "mass", "pedigree"])
    assert fit.terms == expected["terms"]
    assert [f"+ {term}" for term in fit.selection["term"][1:]] == expected["steps"]
    close(fit.selection["aic"], expected["aic_path"])
    assert (round(fit.statistics.deviance, 4), round(fit.statistics.aic, 4)) == (334.2005, 352.2005)
    left_out = [term for term in fitted("pima_full").terms if term not in fit.terms]
    assert left_out == PUBLISHED["pima_dropped_terms"]["r"]["left_out"]


def test_the_intercept_is_not_an_odds_ratio():
    table = fitted("pima_final").odds_ratios()
    assert "(Intercept)" not in table["term"]
    close(
        table.row("grp.age[41-50]")["odds_ratio"],
        PUBLISHED["pima_final"]["r"]["odds_ratio[grp.age41-50]"],
    )


def test_email_probabilities():
    fit = fitted("email_simple")
    check(
        "email_simple",
        figures(fit)
        | {f"probability[to_multiple={x}]": fit.predict(to_multiple=x)[0] for x in (0, 1)},
    )


def test_fitted_values_at_zero_are_not_separation():
    fit = fitted("email_multiple")
    assert fit.predict().min() < 1e-15
    assert not fit.separated


def test_display_terminals():
    fit = fitted("vdt_odds_ratio")
    row = fit.odds_ratios(interval="wald").row("exposure[exposed]")
    found = figures(fit) | {
        "cross_product_ratio": row["odds_ratio"],
        "odds_ratio": row["odds_ratio"],
        "wald_ci": [row["conf_low"], row["conf_high"]],
        "lr_statistic": fit.statistics.statistic,
        "pregnancies": fit.statistics.n,
        **{f"percent_{x}": 100 * fit.predict(exposure=x)[0] for x in ("exposed", "unexposed")},
    }
    check("vdt_odds_ratio", found)
    check("vdt_table", found)


def test_mariokart_by_aic():
    fit = searched("mariokart_backward_aic", direction="backward")
    expected = PUBLISHED["mariokart_backward_aic"]["r"]
    assert fit.terms == expected["terms"]
    assert [f"- {term}" for term in fit.selection["term"][1:]] == expected["steps"]
    check("mariokart_backward_aic", figures(fit), apart=["terms", "steps"])


@pytest.mark.parametrize("direction", ["backward", "forward"])
def test_mariokart_by_adjusted_r_squared(direction):
    fit = searched(f"mariokart_{direction}", direction=direction, criterion="adj_r_squared")
    expected = PUBLISHED[f"mariokart_{direction}"]["r"]
    taken = [step for step in expected["path"] if step.get("accepted", True)]
    assert fit.terms == expected["terms"]
    assert [f"{row['action']} {row['term']}".strip() for row in fit.selection] == [
        s["action"] for s in taken
    ]
    close(fit.selection["adj_r_squared"], [step["adj_r_squared"] for step in taken])
    close(fit.statistics.aic, taken[-1]["aic"])
