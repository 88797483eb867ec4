"""Lines with one cell more than their header: R's row names, or a separator at the end."""

import re

from oddsmith.data.identifiers import named_like_id
from oddsmith.errors import DataError
from oddsmith.files.layout import Cells

_COUNTER = re.compile(r"(?i)(n|no|nr|num|number|#|t|time|day|week|month|trial|run|step|rank)\.?")


def has_row_names(header: list[str], rows: Cells, first_line: str, separator: str) -> bool:
    """`rows` each have the extra cell, and `first_line` is the first of them as it was typed."""
    firsts, seconds = [row[0] for row in rows], [row[1] for row in rows]
    if not _could_name_rows(firsts):
        return False
    ends_empty = not any(row[-1] for row in rows)
    # R quotes a row's number, and no other number.
    if re.match(r'\s*"[0-9]+"', first_line) and re.search(
        f"{re.escape(separator)}(-?[0-9.]+|NA)({re.escape(separator)}|$)", first_line.rstrip()
    ):
        return True
    if named_like_id(header[0]) or _COUNTER.fullmatch(header[0]):
        if ends_empty and not _could_name_rows(seconds):
            return False
    elif not ends_empty or (
        separator == "\t" and firsts == [str(k + 1) for k in range(len(firsts))]
    ):
        return True
    raise DataError(
        f"The lines have one cell more than the header, so {header[0]!r} could be the column that "
        f"starts with {firsts[0]!r}, or with {seconds[0]!r}. If each line starts with a row name, "
        "as R writes them, pass row_names=True (--row-names); if the extra cell is the last, pass "
        "row_names=False (--no-row-names)."
    )


def _could_name_rows(cells: list[str]) -> bool:
    are_measured = all(re.fullmatch(r"-?[0-9.,]+", cell) for cell in cells) and (
        2 * sum(not cell.isdigit() for cell in cells) > len(cells)
    )
    return all(cells) and len(set(cells)) == len(cells) and not are_measured
