"""Which columns each term gives, by R's rules, and what they are called."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from oddsmith import limits
from oddsmith.data.columns import InputKind
from oddsmith.errors import LimitError
from oddsmith.formula.syntax import Node
from oddsmith.formula.terms import RightSide, Term, term_label

INTERCEPT = "(Intercept)"


class Piece(NamedTuple):
    """A variable's part in a term. `first` is 1 if its reference level has no column."""

    label: str
    width: int
    first: int


@dataclass(frozen=True)
class Design:
    """All that is needed to turn rows of data, old or new, into a model's columns."""

    right: RightSide
    levels: dict[str, tuple[str, ...]]  # Of each factor.
    parts: dict[str, tuple[str, ...]]  # Of each variable with several numeric columns.
    inputs: dict[str, InputKind]
    learned: dict[str, Any]

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.right.terms

    def only(self, terms: Iterable[Term]) -> "Design":
        right = self.right.only(terms)
        used = {
            name for node in (*right.variables.values(), *right.offsets) for name in node.inputs
        }
        return replace(
            self,
            right=right,
            levels={k: v for k, v in self.levels.items() if k in right.variables},
            parts={k: v for k, v in self.parts.items() if k in right.variables},
            inputs={k: v for k, v in self.inputs.items() if k in used},
        )

    def with_intercept(self) -> "Design":
        return replace(self, right=replace(self.right, intercept=True))

    def times(self, labels: list[str]) -> "Design":
        """Every column, coded as it is here, times each of some numeric variables in turn."""
        own: dict[Term, tuple[Piece, ...]] = {(): ()} if self.right.intercept else {}
        pieces = {
            (*term, label): (*parts, Piece(label, 1, 0))
            for label in labels
            for term, parts in (own | self.pieces).items()
        }
        design = replace(self, right=replace(self.right, terms=tuple(pieces), intercept=False))
        vars(design)["pieces"] = pieces
        return design

    @cached_property
    def pieces(self) -> dict[Term, tuple[Piece, ...]]:
        found: dict[Term, tuple[Piece, ...]] = {}
        needs_intercept = not self.right.intercept
        for term in self.terms:
            pieces = []
            for label in term:
                if label not in self.levels:
                    pieces.append(Piece(label, len(self.parts.get(label, "1")), 0))
                    continue
                rest = set(term) - {label}
                contrasts = not rest or any(rest.issubset(earlier) for earlier in found)
                count = len(self.levels[label])
                # A factor left with one level keeps a column, to be reported as not estimable.
                first = int(contrasts and not needs_intercept and count > 1)
                pieces.append(Piece(label, count - first, first))
                needs_intercept = False
            found[term] = tuple(pieces)
        return found

    @cached_property
    def columns(self) -> dict[Term, range]:
        found, start = {}, int(self.right.intercept)
        for term, pieces in self.pieces.items():
            found[term] = range(start, start + math.prod(piece.width for piece in pieces))
            start = found[term].stop
        if start > limits.COLUMNS:
            widest = max(found, key=lambda term: found[term].stop - found[term].start)
            raise LimitError(
                f"The model would have {start:,} columns; the limit is {limits.COLUMNS:,}. The "
                f"largest term is {term_label(widest)}. Merge rare levels with lump(), or drop "
                "terms."
            )
        return found

    @cached_property
    def width(self) -> int:
        return int(self.right.intercept) + sum(map(len, self.columns.values()))

    @cached_property
    def cells(self) -> list[dict[str, str | None]]:
        """For each column, the level or part of each variable in it; None for a plain number."""
        found: list[dict[str, str | None]] = [{}] * self.right.intercept
        for term in self.columns:
            choices = [self._choices(piece) for piece in reversed(self.pieces[term])]
            # As in R, the first variable changes fastest.
            found += [
                dict(zip(term, cell[::-1], strict=True)) for cell in itertools.product(*choices)
            ]
        return found

    @cached_property
    def names(self) -> list[str]:
        return [
            ":".join(k if v is None else f"{k}[{v}]" for k, v in cell.items()) or INTERCEPT
            for cell in self.cells
        ]

    @cached_property
    def nodes(self) -> dict[str, Node]:
        """Each variable, and each column and derived variable within one, by label."""
        roots = [*self.right.variables.values(), *self.right.offsets]
        named = [
            part for node in roots for part in node.walk() if part.kind in ("column", "derived")
        ]
        # A derived variable hides a column of the same name.
        named.sort(key=lambda part: part.kind == "derived")
        return {part.label: part for part in named} | self.right.variables

    def columns_of(self, terms: Iterable[Term]) -> list[int]:
        """The positions of the intercept and of the columns of `terms`."""
        return [*range(self.right.intercept), *(j for term in terms for j in self.columns[term])]

    def _choices(self, piece: Piece) -> tuple[str | None, ...]:
        if piece.label in self.levels:
            return self.levels[piece.label][piece.first :]
        return self.parts[piece.label] if piece.width > 1 else (None,)
