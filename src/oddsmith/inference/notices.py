"""Telling which rows got no prediction, or one that needs care."""

from dataclasses import dataclass, field

import numpy as np

from oddsmith import text
from oddsmith.arrays import Array
from oddsmith.frame.new_rows import Flags

_NAMED = 6  # Rows that a message names.


@dataclass(frozen=True)
class Notices:
    """For each reason, how many of `rows` rows it applies to, and the first of them."""

    rows: int = 0
    failed: int = 0
    failures: dict[str, tuple[int, Array]] = field(default_factory=dict)
    cautions: dict[str, tuple[int, Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, linear: Array, failures: Flags, cautions: Flags) -> "Notices":
        def counted(flags: Flags) -> dict[str, tuple[int, Array]]:
            found = {reason: np.flatnonzero(rows) + 1 for rows, reason in flags}
            return {reason: (len(rows), rows[:_NAMED].copy()) for reason, rows in found.items()}

        failed = int(np.isnan(linear).sum()) if failures else 0
        return cls(len(linear), failed, counted(failures), counted(cautions))

    def __add__(self, later: "Notices") -> "Notices":
        both = []
        for own, theirs in ((self.failures, later.failures), (self.cautions, later.cautions)):
            both.append(own := dict(own))
            for reason, (count, rows) in theirs.items():
                before, named = own.get(reason, (0, rows[:0]))
                own[reason] = before + count, np.append(named, rows + self.rows)[:_NAMED]
        return Notices(self.rows + later.rows, self.failed + later.failed, *both)

    def messages(self) -> list[str]:
        def listed(reasons: dict[str, tuple[int, Array]]) -> str:
            parts = [f"{reason} in {_named(*rows)}" for reason, rows in reasons.items()]
            return "; ".join(parts[:8] + ["and more"] * (len(parts) > 8))

        failed = text.counted(self.failed, "row")
        found = [f"No prediction for {failed}: {listed(self.failures)}."] if self.failures else []
        return found + ([f"Treat with care: {listed(self.cautions)}."] if self.cautions else [])


def _named(count: int, first: Array) -> str:
    more = [f"{count - len(first):,} more"] * (count > len(first))
    return f"{'row' if count == 1 else 'rows'} {text.listing([*first, *more])}"
