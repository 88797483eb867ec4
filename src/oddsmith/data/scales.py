"""Levels of an ordered scale, such as 9 = Don't know, that are probably no part of it."""

import re
from collections.abc import Sequence

import numpy as np

from oddsmith.data.codebooks import NO_ANSWER
from oddsmith.data.columns import Codebook, same_meaning
from oddsmith.data.missing_codes import HIGH_CODES, LOW_CODES

_NO_OPINION = re.compile(
    r"(?i)do not know|not sure|unsure|no opinion|can.?(no)?t (say|choose|tell)|prefer not|declin"
    r"|rather not|(does|did) ?n.t apply|not (assessed|evaluable|reported|done)|skipped|^iap$"
)
_HIGH, _LOW = HIGH_CODES | {8, 66, 95, 96}, LOW_CODES | {-3, -4, -5, -6, -97}


def off_the_scale(levels: Sequence[str], codebook: Codebook) -> list[str]:
    """Those at either end whose words or codes say so. "Not sure" in the middle is an answer."""
    kept = list(levels)
    for end in (0, -1):
        while kept and (NO_ANSWER.search(kept[end]) or _NO_OPINION.search(kept[end])):
            kept.pop(end)
    codes = {level: codebook.get(level, same_meaning(level)) for level in kept}
    numbers = sorted(code for code in codes.values() if isinstance(code, float))
    apart = _codes_apart(numbers) if len(numbers) == len(kept) else []
    return [level for level in levels if level not in kept or codes[level] in apart]


def _codes_apart(numbers: list[float]) -> list[float]:
    if not numbers or numbers[0] == -numbers[-1]:  # Such as -2, -1, 1, 2.
        return []
    low = [x for x in numbers if x < 0] if all(x in _LOW for x in numbers if x < 0) else []
    rest = numbers[len(low) :]
    for start in range(2, len(rest)):
        scale, codes = rest[:start], rest[start:]
        if _are_high_codes(scale, codes):
            return [*(low if _is_far(low[-1:], scale[0], scale) else ()), *codes]
    return low if len(rest) > 1 and _is_far(low[-1:], rest[0], rest) else []


def _are_high_codes(scale: list[float], codes: list[float]) -> bool:
    """One digit is a code only after a short, unbroken scale, since 0 to 9 may well have gaps."""
    if not _HIGH.issuperset(codes[1:] if codes[0] == 7 and 9 in codes else codes):
        return False
    if codes[0] > 9:
        return _is_far(codes[:1], scale[-1], scale)
    is_unbroken = scale[0] <= 1 and bool((np.diff(scale) == 1).all())
    return is_unbroken and codes[0] - scale[-1] >= (2 if scale[0] == 1 and 9 in codes else 3)


def _is_far(nearest: list[float], end: float, scale: list[float]) -> bool:
    return any(abs(code - end) >= 2 * np.diff(scale).max() for code in nearest)
