"""Catching a comparison with a value that a category does not have, such as site != "eats"."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from oddsmith.data.columns import Factor, code_label, same_meaning
from oddsmith.data.frame import Frame
from oddsmith.errors import nearest_hint
from oddsmith.formula.syntax import Node
from oddsmith.formula.values import MisuseError, label_of
from oddsmith.text import listing


@dataclass(frozen=True)
class Audit:
    """Only the first evaluation of a fit has one, since a resample or a part may lack any level.

    A `lenient` one suits a plan that is run on each month's data, and only takes `notes`.
    """

    lenient: bool = False
    unlisted: Collection[str] = ()  # Streamed columns with too many levels to know them all.
    notes: list[str] = field(default_factory=list)

    def check(
        self,
        node: Node,
        frame: Frame,
        factor: Factor,
        wanted: Sequence[str | float | bool],
        harmless: bool,
    ) -> None:
        """`harmless` says that `node` makes sense even if no level is `wanted`."""
        if not factor.levels or any(name in self.unlisted for name in node.inputs):
            return
        absent = [x for x in wanted if factor.level_for(x) is None and not _occurs(x, node, frame)]
        if not absent:
            return
        labels = [str(label_of(item)) for item in absent]
        what = f"In {node.text}, there is no level {listing(map(repr, labels), last='or')}"
        if self.lenient or harmless or len(absent) < len(wanted):
            self.notes.append(f"{what}, so no row matches {'it' if len(absent) == 1 else 'them'}.")
            return
        codebook = factor.codebook or {}
        levels = (
            f"{x!r} ({code_label(codebook[x])})" if x in codebook else repr(x)
            for x in factor.levels
        )
        hint = nearest_hint(labels[0], factor.levels)
        raise MisuseError(f"{what}; the levels are {listing(levels)}.{hint}")


def _occurs(item: str | float | bool, node: Node, frame: Frame) -> bool:
    """Whether it is declared, or is in rows that the filter or the missing codes have removed."""
    label = str(label_of(item))
    if label in (frame.options.missing or ()):
        return True
    for name in node.children[0].inputs or node.inputs:
        column, codebook = frame.root[name], frame.codebooks.get(name, {})
        if label in codebook or same_meaning(label) in codebook.values():
            return True
        if isinstance(column, Factor) and column.level_for(item) is not None:
            return True
        if isinstance(column, np.ndarray) and isinstance(item, float) and item in column:
            return True
    return False
