"""The candidate models, the search, the final model, and its checks."""

from collections.abc import Iterator
from typing import Any

from oddsmith import text
from oddsmith.diagnostics.checks import verdicts
from oddsmith.inference.coefficients import coefficients, equation
from oddsmith.plots.of_model import ModelPlots
from oddsmith.report.document import Block, Bullets, Code, Heading, Paragraph
from oddsmith.report.sections.common import edited, picture, term_name, term_names
from oddsmith.study.run import Results
from oddsmith.table import Table


def models(results: Results) -> Iterator[Block]:
    model = results.model
    yield Heading("Models")
    if results.comparison is not None:
        shown = ["model", "parameters", "deviance", "aic", "bic", "p_value"]
        shown = [
            x
            for x in shown
            if x not in ("aic", "bic")
            or (model.spec.method == "ml" and not model.spec.sampling_weights)
        ]
        table = edited(
            results,
            results.comparison.select(*shown),
            f"Candidate models, all on the same {model.exclusions.used:,} rows",
        )
        yield table
        listed = {
            name: fit
            for name, fit in results.candidates.items()
            if fit.terms and fit is not model and name != "All candidates"
        }
        yield Bullets(
            [
                f"{name}: {text.listing((term_name(results, t) for t in fit.design.terms), 15)}."
                for name, fit in listed.items()
            ]
        )
    yield from _search(results)
    yield Heading("The final model", 2)
    held = [term_name(results, term) for term in model.active_terms]
    statistics = model.statistics
    test = (
        f" Together they fit better than an intercept alone ({text.p_phrase(statistics.p_value)})."
        if statistics.p_value < 0.05
        else ""
    )
    if statistics.p_value >= 0.05:
        test = (
            " There is no clear evidence that they fit better than an intercept alone "
            f"({text.p_phrase(statistics.p_value)})."
        )
    yield Paragraph(
        f"It holds {text.listing(held, 25) or 'only an intercept'}.{test * (model.scope is None)} "
        f"Its deviance is {statistics.deviance:,.2f}, against {statistics.null_deviance:,.2f} with "
        f"no predictors, and Nagelkerke's R² is {statistics.nagelkerke_r2:.2f}."
    )
    yield Code(equation(model))
    if not model.estimator.shrinks:
        table = (
            coefficients(model).select("term", "estimate", "std_error", "p_value").take(slice(150))
        )
        yield Table(
            table.to_dict(), "Coefficients, on the log odds scale", ["Wald p values."], blank="NA"
        )


def _search(results: Results) -> Iterator[Block]:
    model, trace = results.model, results.model.selection
    if trace is None:
        return
    yield Heading("Selection", 2)
    kept = text.listing(term_name(results, tuple(term)) for term in model.search["keep"])
    if model.estimator.shrinks:
        yield Paragraph(
            " ".join(model.said("penalty")[:2])
            .replace(" (penalty='min')", "")
            .replace(" (penalty='1se')", "")
            + (f" No penalty was put on {kept}." if kept else "")
        )
        yield from picture(
            results,
            ModelPlots(model).error,
            "Cross-validated deviance at each penalty.",
            "A curve of held-out deviance against the penalty.",
        )
        return
    dropped = text.listing(
        (term_name(results, t) for t in results.scope.design.terms if t not in model.design.terms),
        12,
    )
    yield Paragraph(
        f"{trace.title}{kept and ' always kept ' + kept + ', and'} "
        f"{'left out ' + dropped if dropped else 'left nothing out'}."
    )
    changes: dict[str, Any] = (
        {"term": term_names(results, trace["term"])} if "term" in trace else {}
    )
    by_plain_fits = model.spec.method != "ml" and "p_value" not in trace
    yield edited(results, trace, trace.title + ", by maximum likelihood" * by_plain_fits, **changes)


def checks(results: Results) -> Iterator[Block]:
    if not results.checks:
        return
    yield Heading("Checks")
    applicable = {
        name: check for name, check in results.checks.items() if check.status != "not applicable"
    }
    table = verdicts(results.model, applicable)
    others = text.listing(name for name in results.checks if name not in applicable)
    columns = table.to_dict() | {
        "check": [name[0].upper() + name[1:] for name in applicable],
        "verdict": [for_readers(x) for x in table["verdict"]],
    }
    yield Table(
        columns,
        "Checks of the final model",
        [f"These do not apply to this model: {others}."] if others else [],
    )
    plots = ModelPlots(results.model)
    yield from picture(
        results,
        plots.residuals,
        "Residuals.",
        "Residuals against fitted probability, for subjects and in bands.",
    )
    yield from picture(
        results,
        plots.influence,
        "Influence of each covariate pattern.",
        "Poor fit and influence of each covariate pattern, with the largest labelled by row.",
    )


def for_readers(verdict: str) -> str:
    """Without the advice that only a programmer can act on."""
    return verdict.replace("use method='firth'", "use Firth's method").replace(": try ns(x, 3)", "")
