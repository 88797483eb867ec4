"""A document as one HTML file that needs no network."""

import base64
import itertools
from collections.abc import Iterator
from typing import Any

import jinja2

from oddsmith import text
from oddsmith.output import REPORT, PathLike, write_text
from oddsmith.report.document import Document, Heading, Picture, Slider
from oddsmith.report.headers import header
from oddsmith.table import Table


def to_html(document: Document) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oddsmith.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(header=header, source=_source, clean=_clean, roc_points=_roc_points)
    return environment.get_template("report.html").render(
        document=document, blocks=list(numbered(document))
    )


def write_html(document: Document, path: PathLike) -> None:
    write_text(path, to_html(document), REPORT)


def numbered(document: Document) -> Iterator[tuple[str, int, Any]]:
    """Each block with its kind, and its number among the blocks of that kind."""
    counters: dict[type, Iterator[int]] = {
        kind: itertools.count(1) for kind in (Heading, Picture, Table)
    }
    for block in document.blocks:
        counter = counters.get(type(block))
        yield type(block).__name__.lower(), next(counter) if counter else 0, block


def _source(picture: Picture) -> str:
    return (
        "data:image/svg+xml;base64," + base64.b64encode(picture.figure.image("svg", 130)).decode()
    )


def _clean(words: str) -> str:
    return "\n".join(map(text.printable, words.split("\n")))


def _roc_points(slider: Slider) -> str:
    """The ROC curve in the 100 by 100 square of the slider's drawing."""
    pairs = zip(slider.false_positives, slider.true_positives, strict=True)
    points = (
        f"{100 * x / slider.non_events:.1f},{100 - 100 * y / slider.events:.1f}" for x, y in pairs
    )
    return " ".join(["100,0", *points, "0,100"])
