"""What a formula function may know and do besides computing its value."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from oddsmith.arrays import Array, pick
from oddsmith.data.frame import Frame
from oddsmith.errors import DataError
from oddsmith.formula.syntax import Node
from oddsmith.formula.values import MisuseError

State = TypeVar("State")


@dataclass
class Lessons:
    """The rows that transforms learn from. `counts` is the subjects in each, None for one each."""

    counts: Array | None = None
    outcome: Array | None = None
    used_outcome: list[Node] = field(default_factory=list)


@dataclass
class Evaluation:
    """Shared by all that is evaluated on one frame. Without `lessons`, nothing new is learned."""

    frame: Frame
    learned: dict[str, Any]
    lessons: Lessons | None
    undefined: dict[str, Array] = field(default_factory=dict)
    cautions: list[tuple[Array, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Call:
    """One use of a function or operator."""

    node: Node
    evaluation: Evaluation

    @property
    def learning(self) -> bool:
        return self.evaluation.lessons is not None

    def remember(self, learn: Callable[[], State]) -> State:
        """What `learn` gave on the training data. It is saved with the model, so must suit JSON."""
        learned = self.evaluation.learned
        if self.node.key not in learned:
            if not self.learning:
                raise MisuseError("The model holds nothing that this function learned.")
            learned[self.node.key] = learn()
        state: State = learned[self.node.key]
        return state

    def training(self, values: Array) -> tuple[Array, Array | None]:
        """The rows of `values` (its last axis) that are not missing, and their subjects."""
        known = self._known(values)
        return values[..., known], pick(self.counts, known)

    def training_with_outcome(self, values: Array) -> tuple[Array, Array | None, Array]:
        """As `training`, for the rows that have an outcome, and with that outcome."""
        lessons = self.evaluation.lessons
        if lessons is None or lessons.outcome is None:
            raise MisuseError("This learns from the outcome, so it can only be a predictor.")
        lessons.used_outcome.append(self.node)
        both, counts = self.training(np.vstack([values, lessons.outcome]))
        return both[:-1].reshape(*values.shape[:-1], -1), counts, both[-1]

    @property
    def counts(self) -> Array | None:
        return self.evaluation.lessons.counts if self.evaluation.lessons else None

    def checked(self, result: Array, *operands: Array) -> Array:
        """Record where arithmetic, and not a missing value, gave NaN."""
        undefined = np.asarray(
            np.isnan(result).any(axis=0) if result.ndim == 2 else np.isnan(result)
        )
        if undefined.any():
            for operand in operands:
                undefined = undefined & ~np.isnan(operand)
            known = self.evaluation.undefined
            known[self.node.key] = undefined | known.get(self.node.key, False)
        return result

    def caution(self, rows: Array, reason: str) -> None:
        """Flag rows whose prediction needs care."""
        if rows.any():
            self.evaluation.cautions.append((rows, reason))

    def _known(self, values: Array) -> Array:
        by_row = np.atleast_2d(values)
        infinite = np.isinf(by_row).any(axis=0)
        if infinite.any():
            rows = self.evaluation.frame.name_rows(np.asarray(infinite))
            raise DataError(f"{self.node.text} is given infinite values in {rows}. Correct them.")
        known = ~np.isnan(by_row).any(axis=0)
        if not known.any():
            raise DataError(f"{self.node.text} has no values to learn from: all are missing.")
        return np.asarray(known)
