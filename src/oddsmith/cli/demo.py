from pathlib import Path
from typing import Annotated

from oddsmith.cli.options import option


def demo(out: Annotated[Path, option("The report to write.")] = Path("pima-report.html")) -> None:
    """Run the Pima diabetes study, and write its report."""
    from oddsmith import api, compare, example
    from oddsmith.effects.ratios import effect_table, effects_of
    from oddsmith.plots.forest import forest
    from oddsmith.report.document import Block, Bullets, Document, Heading, Picture
    from oddsmith.report.html import write_html
    from oddsmith.report.sentences import Wording, effect_sentences

    data = example("pima").drop_nulls()
    derive = {
        "age_group": 'cut(age, c(20, 24, 30, 40, 50, Inf), c("21-24", "25-30", "31-40", "41-50", "51+"))',
        "pregnancies": 'cut(pregnant, c(-1, 0, 1, 2, 3, 6, 9, Inf), c("0", "1", "2", "3", "4-6", "7-9", "10+"))',
    }
    full = "diabetes ~ pregnancies + glucose + pressure + triceps + insulin + mass + pedigree + age_group"
    keep = ["insulin", "mass", "pedigree"]
    final = api.stepwise(full, data, direction="forward", keep=keep, derive=derive)
    fits = (
        api.fit(f"diabetes ~ {' + '.join(keep)}", data),
        final,
        api.fit(full, data, derive=derive),
    )
    effects = effects_of(final)
    table = effect_table(final, effects)
    blocks: list[Block] = [
        Heading("Models"),
        compare(*fits, names=["Smallest", "Selected", "Full"]),
        Heading("Odds ratios"),
        table,
        Picture(forest(table), "Adjusted odds ratios.", "A forest plot of the odds ratios."),
        Bullets(effect_sentences(final, effects, Wording())),
    ]
    write_html(Document("Diabetes among Pima women", blocks), out)
    print(out)
