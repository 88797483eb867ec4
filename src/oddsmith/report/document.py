"""The blocks that the terminal, HTML and Word all render."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from oddsmith.table import Table


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]
    title: str = ""
    warning: bool = False


@dataclass(frozen=True)
class Code:
    """Lines whose spacing matters."""

    text: str


@dataclass(frozen=True)
class Picture:
    figure: Any
    caption: str
    alt: str


@dataclass(frozen=True)
class Slider:
    """Counts at each of many cut-offs, for a reader to move through. `table` stands in on paper."""

    cutoffs: Sequence[float]
    true_positives: Sequence[float]
    false_positives: Sequence[float]
    events: float
    non_events: float
    start: int
    outcomes: tuple[str, str]
    predictive_values: bool
    table: Table


Block = Heading | Paragraph | Bullets | Code | Picture | Table | Slider


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
    subtitle: str = ""
