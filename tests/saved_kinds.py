"""Every kind of fit. Run this file to write a new format version's fixtures."""

import contextlib

from support import HERE, SURVEY, made_up, with_design

import oddsmith as odd

DATA = (
    made_up(0, 240)
    .round(3)
    .assign(day=lambda d: [f"2024-{1 + k % 12:02}-{1 + k % 28:02}" for k in d.index])
    .pipe(with_design)
)
EVERY_FUNCTION = (
    "y ~ ns(x, 2) + bs(z, 4) + poly(amount, 2) + scale(log(w + 1)) + center(sqrt(abs(x * z)))"
    " + cut(count, 2) + bins(exp(x) - z, 3, 'tree') + bins(x + amount, 2, 'kmeans')"
    " + lump(g, n = 2) + recode(lower(h), ab = c('a', 'b')) + pca(x^3, z^3, amount^3, n = 1)"
    " + pls(sin(x), cos(z), n = 1) + I(amount > median(amount) & h %in% c('a'))"
    " + ifelse(is.na(na_if(w, 0)), 1, 0) + relevel(factor(month(day) > 6), TRUE) + offset(z / 10)"
)
KINDS = {
    "plain": lambda: odd.fit("y ~ x * h + z", DATA).with_cutoff("youden"),
    "functions": lambda: odd.fit(EVERY_FUNCTION, DATA),
    "derived": lambda: odd.fit(
        "I(big) ~ x + tall",
        DATA,
        derive={"x": "scale(x)", "big": "amount > 0", "tall": "z > mean(z)"},
        where="w > 0",
        missing=["-9"],
    ),
    "weighted": lambda: odd.fit("y ~ x + g", DATA, weights="w"),
    "grouped": lambda: odd.fit("cbind(count, w) ~ x + h", DATA),
    "clustered": lambda: odd.fit("y ~ x + h", DATA, cluster="day", sampling_weights="abs(z)"),
    "aliased": lambda: odd.fit("y ~ x + z + I(x + z) + g * h", DATA, where="g != 'g0' | h != 'a'"),
    "separated": lambda: odd.fit("I(y == 1 & h != 'a') ~ x + h", DATA),
    "complete": lambda: odd.fit("I(x > z) ~ x + z", DATA),
    "firth": lambda: odd.fit("I(y == 1 & h != 'a') ~ x + h", DATA, method="firth"),
    "case_control": lambda: odd.fit("y ~ x + h", DATA, design="case-control", prevalence=0.05),
    "withheld": lambda: odd.fit("y ~ x + h", DATA, design="case-control"),
    "intercept": lambda: odd.fit("y ~ 1", DATA),
    "poisson": lambda: odd.fit("count ~ x + h + offset(log(w + 1))", DATA, family="poisson"),
    "gaussian": lambda: odd.fit("amount ~ x + z + h", DATA, family="gaussian"),
    "stepwise": lambda: odd.stepwise("y ~ x + z + g + scale(w)", DATA),
    "best_subset": lambda: odd.best_subset("y ~ x + z + g + w", DATA, criterion="bic"),
    "penalized": lambda: odd.penalized(
        "y ~ x + z + h + w", DATA, l1_ratio=0.5, folds=3
    ).with_cutoff(costs=(1, 2)),
    "recalibrated": lambda: odd.fit("y ~ x + z", DATA.head(120)).recalibrate(
        DATA.tail(120), "slope"
    ),
    "few_clusters": lambda: odd.fit("y ~ x + z + h", DATA, cluster="site"),
    "survey": lambda: odd.fit("y ~ x + z + h", DATA, where="w > 0", **SURVEY),
    "probit": lambda: odd.fit("y ~ x + z + h", DATA, link="probit"),
    "cloglog": lambda: odd.fit("y ~ x + z + h", DATA, link="cloglog"),
    "risks": lambda: odd.fit("y ~ x + z + h", DATA, family="poisson"),
    "rates": lambda: odd.fit("y ~ x + z + h + offset(log(w + 1))", DATA, family="poisson"),
    "ordinal": lambda: odd.fit("grade ~ x + z + h", DATA, family="ordinal"),
    "ordinal_survey": lambda: odd.fit("grade ~ x + z + h", DATA, family="ordinal", **SURVEY),
    "ordinal_separated": lambda: odd.fit(
        "I(ifelse(h == 'c', 1, grade)) ~ x + z + h", DATA, family="ordinal"
    ),
    "ordinal_stepwise": lambda: odd.stepwise("grade ~ x + z + h + w", DATA, family="ordinal"),
    "multinomial": lambda: odd.fit("h ~ x + z", DATA, family="multinomial"),
    "conditional": lambda: odd.fit("y ~ x + z + h + strata(site)", DATA),
    "gee": lambda: odd.fit("y ~ x + z + h", DATA, cluster="site", correlation="exchangeable"),
    "mixed": lambda: odd.fit("y ~ x + z + h + (1 | site)", DATA),
    "mixed_slope": lambda: odd.fit("count ~ x + (1 + x | site)", DATA, family="poisson"),
}


def answers_of(fit):
    """What a loaded model says. saved/answers1.json has this from the first release."""
    rows = DATA[::3]
    signals = fit.monitor(rows).signals
    tables = {
        "coefficients": fit.coefficients(),
        "predictions": fit.predict(rows.head(5), interval=True, scale="link"),
    }
    with contextlib.suppress(odd.NotApplicableError):
        tables["test"] = fit.wald_test(*fit.terms[:1] or ["(Intercept)"])
    return {
        "summary": fit.summary(),
        "notes": "\n".join(fit.notes),
        "cutoff": [fit.cutoff.value] if fit.cutoff else [],
        "monitoring": [*signals["expected"], *signals["observed"], *1.0 * signals["alert"]],
        **{
            name: [
                float(x) for own in table.to_dict().values() if own.dtype.kind == "f" for x in own
            ]
            for name, table in tables.items()
        },
    }


if __name__ == "__main__":
    from oddsmith.saving.schema import VERSION

    folder = HERE / "saved" / f"version{VERSION}"
    folder.mkdir()
    DATA.head(30).to_csv(folder / "rows.csv", index=False)
    for name, build in KINDS.items():
        fit = build()
        fit.save(folder / f"{name}.json")
        fit.predict(folder / "rows.csv", interval=True, scale="link").to_csv(folder / f"{name}.csv")
