"""The cases in hazards/cases.json, on which other tools are silently wrong."""

import json

import numpy as np
import pytest
from support import HERE, bare, close

import oddsmith as odd

FOLDER = HERE / "hazards"
CASES = json.loads((FOLDER / "cases.json").read_text(encoding="utf-8"))


def fitted(name, formula=None, **more):
    case = CASES[name]
    options = {key: case["options"][key] for key in ("event", "weights") if key in case["options"]}
    offset = f" + offset({case['options']['offset']})" if "offset" in case["options"] else ""
    return odd.fit(formula or case["formula"] + offset, FOLDER / case["file"], **options | more)


def check(fit, values):
    rows = {bare(row["term"]): row for row in fit.coefficients() if not np.isnan(row["estimate"])}
    assert list(rows) == list(map(bare, values["coef"]))
    errors = np.array(list(values["se"].values()))
    close(
        [row["estimate"] for row in rows.values()] / errors,
        list(values["coef"].values()) / errors,
        0,
        1e-8,
    )
    close([row["std_error"] for row in rows.values()], errors, 1e-8, 0)
    found = fit.statistics
    close(
        [found.deviance, found.null_deviance, found.aic],
        [values[k] for k in ("deviance", "null_deviance", "aic")],
        1e-9,
    )
    assert found.rows == values["n"]
    assert not fit.separated


def said(fit, words):
    return any(words in note for note in fit.notes)


@pytest.mark.parametrize(
    "name", [k for k, v in CASES.items() if "coef" in v["values"] and k != "category_none_na"]
)
def test_right_values(name):
    fit = fitted(name)
    check(fit, CASES[name]["values"])
    assert str(fit) and len(fit.term_tests()) == len(fit.terms)
    assert fit.odds_ratios().columns == ["term", "odds_ratio", "conf_low", "conf_high", "p_value"]


def test_text_outcome_needs_no_event_and_is_named():
    fit = fitted("outcome_text", event=None)
    check(fit, CASES["outcome_text"]["values"])
    assert fit.event == "yes"
    assert "relapse = yes" in str(fit) and "relapse = yes" in str(fit.odds_ratios())


def test_one_and_two_must_be_told_apart():
    with pytest.raises(odd.DataError, match="event='1' or event='2'"):
        fitted("outcome_one_two", event=None)
    check(fitted("outcome_one_two", event=1), CASES["outcome_one_two"]["values"])


def test_a_third_outcome_value_stops_the_fit():
    with pytest.raises(odd.DataError, match=r"no \(66\), unknown \(15\) and yes \(39\)"):
        fitted("outcome_three_values", event="yes")
    expected = CASES["outcome_three_values"]["values"]["if_unknown_is_missing"]
    check(fitted("outcome_three_values", missing=["unknown"]), expected)
    check(fitted("outcome_three_values", where='relapse != "unknown"'), expected)


def test_none_is_a_level_and_na_among_codes_is_asked_about():
    values = CASES["category_none_na"]["values"]
    with pytest.raises(odd.DataError, match=r"'region' has NA in 78 rows.*missing=\[\]"):
        fitted("category_none_na")
    check(fitted("category_none_na", missing=[]), values)
    check(fitted("category_none_na", missing=["NA"]), values["if_NA_is_missing"])
    assert fitted("category_none_na", "y ~ pain").statistics.rows == 240


def test_log_of_zero_names_the_rows():
    with pytest.raises(odd.DataError, match=r"log\(dose\) .* rows 4, 41, 78 and 102.* dose is 0"):
        fitted("log_of_zero")
    check(
        fitted("log_of_zero", where="dose > 0"), CASES["log_of_zero"]["values"]["if_rows_excluded"]
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("aliased_sum", "total equals verbal + maths"),
        ("one_level_left", "parity is missing in all 54 rows with sex m"),
        ("empty_interaction_cell", "No row has drug c with dose lo"),
        ("numbers_as_text", "(age 3)"),
        ("zero_weights", "30 with zero weight"),
        ("hauck_donner", "Wald and likelihood ratio tests disagree for x"),
        ("separation_quasi", "clinic C has no events in 8 rows"),
        ("separation_complete", "Complete separation: x and z together"),
    ],
)
def test_the_cause_is_named(name, words):
    assert said(fitted(name), words)


@pytest.mark.parametrize("name", ["year_square", "year_cube"])
def test_calendar_years(name):
    fit = fitted(name)
    assert not fit.notes
    close(
        fit.predict({"year": np.arange(2010, 2021)}),
        CASES[name]["values"]["fitted_2010_to_2020"],
        1e-6,
    )
    centred = fitted(name, f"y ~ poly(year, {len(fit.terms)})")
    close(*(f.predict(year=2015, interval=True)["conf_low"] for f in (fit, centred)), 1e-6)
    close(*(f.odds_ratios()["conf_low"] for f in (fit, centred)), 1e-6)


def test_an_unobserved_cell_gets_no_prediction():
    fit = fitted("empty_interaction_cell")
    for cell, expected in CASES["empty_interaction_cell"]["values"]["fitted_by_cell"].items():
        close(fit.predict(drug=cell[0], dose=cell[2:]), [expected])
    for formula in ("y ~ drug * dose", "y ~ relevel(drug, 'c') * relevel(dose, 'lo')"):
        with pytest.warns(odd.OddsmithWarning, match="no such combination"):
            assert np.isnan(fitted("empty_interaction_cell", formula).predict(drug="c", dose="lo"))


def test_models_are_compared_on_the_same_rows():
    name = "missing_changes_rows"
    values, larger = CASES[name]["values"], fitted(name)
    with pytest.raises(odd.DataError, match=r"different rows.*!is.na\(noise\)"):
        odd.compare(fitted(name, "y ~ x + z"), larger)
    _, row = odd.compare(fitted(name, "y ~ x + z", where="!is.na(noise)"), larger)
    close(
        [row["statistic"], row["df"], row["p_value"]],
        [values[k] for k in ("lr_chisq", "lr_df", "lr_p")],
        1e-6,
    )
    chosen = odd.stepwise(
        CASES[name]["formula"], FOLDER / CASES[name]["file"], direction="backward"
    )
    assert chosen.formula == values["selected"] and said(chosen, "same 140 rows")
    close(chosen.statistics.aic, values["aic_reduced_same_rows"])


def test_zero_weights_count_for_nothing():
    statistics = fitted("zero_weights").statistics
    assert statistics.n == CASES["zero_weights"]["values"]["sum_of_weights"]
    close(statistics.bic, statistics.deviance + 3 * np.log(186))


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("offset_prediction", None),
        ("predict_centred", None),
        ("predict_unseen_level", "region has the unseen level 'south' in row 2"),
        ("predict_absent_level_and_blanks", "x is missing in row 2; region is missing in row 4"),
        ("predict_spline_outside", "outside the training range .* in rows 1 and 3"),
    ],
)
def test_predictions(name, warning):
    fit, path = fitted(name), FOLDER / CASES[name]["options"]["newdata"]
    if warning:
        with pytest.warns(odd.OddsmithWarning, match=warning):
            predicted = fit.predict(path)
    else:
        predicted = fit.predict(path)
    close(predicted, CASES[name]["values"]["predictions"])


def test_an_offset_is_required_in_new_data():
    with pytest.raises(odd.DataError, match="prior_logit"):
        fitted("offset_prediction").predict({"x": [0.0]})


def test_complete_separation():
    fit, values = fitted("separation_complete"), CASES["separation_complete"]["values"]
    assert fit.separated and said(fit, "firth") and fit.statistics.deviance == 0
    table = fit.coefficients()
    close(table["estimate"], [np.nan, np.inf, np.inf])
    assert np.isnan(table["p_value"]).all()
    close(
        fitted("separation_complete", method="firth").coefficients()["estimate"],
        list(values["firth_coef"].values()),
        1e-6,
    )


def test_quasi_complete_separation():
    fit, values = fitted("separation_quasi"), CASES["separation_quasi"]["values"]
    table = fit.coefficients("profile")
    close(table["estimate"], [*values["limit_coef"].values(), -np.inf])
    close(table["std_error"][:3], list(values["limit_se"].values()))
    close(
        [table["conf_low"][3], table["conf_high"][3]],
        [-np.inf, values["clinicC_profile_upper_95"]],
        1e-6,
    )
    close(fit.statistics.deviance, values["infimum_deviance"])
    row = fit.term_tests().row("clinic")
    close([row["statistic"], row["p_value"]], [values["clinic_lr_chisq"], values["clinic_lr_p"]])
    close(
        fitted("separation_quasi", method="firth").coefficients()["estimate"],
        list(values["firth_coef"].values()),
        1e-6,
    )


def test_a_separated_reference_level_keeps_what_is_estimable():
    usual, moved = (
        fitted("separation_quasi"),
        fitted("separation_quasi", "y ~ x + factor(clinic, ref = 'C')"),
    )
    close(
        moved.coefficients()["estimate"],
        [-np.inf, usual.coefficients()["estimate"][1], np.inf, np.inf],
    )
    close(moved.predict(), usual.predict())
    wanted = usual.odds_ratios().row("clinic[B]")
    (_, found) = moved.odds_ratios("clinic", between={"clinic": ("A", "B")})
    close(list(found.values())[1:], list(wanted.values())[1:])


def test_hauck_donner():
    fit, values = fitted("hauck_donner"), CASES["hauck_donner"]["values"]
    row = fit.coefficients("profile").row("x")
    close(
        [row["p_value"], row["conf_low"], row["conf_high"]],
        [values["wald_p"], *values["profile_ci_95"]["x"]],
        1e-6,
    )
    close(fit.odds_ratios()["p_value"], [values["lr_p"]], 1e-6, 0)
    for criterion in ("aic", "p_value"):
        assert odd.stepwise("y ~ x", FOLDER / "hauck_donner.csv", criterion=criterion).terms == [
            "x"
        ]
