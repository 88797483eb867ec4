"""Finding the header of a sheet of cells."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence

from oddsmith import text
from oddsmith.data.columns import tidy
from oddsmith.data.options import MISSING_NUMBER_WORDS, Caution, ReadOptions
from oddsmith.errors import DataError

HEAD_ROWS = 300
Cells = Sequence[Sequence[str]]

_NUMERAL = re.compile(r"[+\-−]?[.,]?[0-9][0-9.,' ]*([eE][+-]?[0-9]+)?")


def is_numeral(cell: str) -> bool:
    return bool(_NUMERAL.fullmatch(cell.strip()))


def filled_cells(row: Sequence[str]) -> set[int]:
    return {i for i, cell in enumerate(row) if cell.strip()}


def find_header(head: Cells, options: ReadOptions) -> int:
    """The header's position among a sheet's first rows, past any titles; -1 if it has none."""
    occupied = [i for i, row in enumerate(head) if filled_cells(row)]
    if not occupied:
        raise DataError("The file is empty.")
    if options.header_row is not None:
        if options.header_row and options.header_row - 1 not in occupied:
            raise DataError(f"header_row={options.header_row} points at an empty row.")
        return options.header_row - 1
    late = Counter(j for i in occupied[len(occupied) // 2 :] for j in filled_cells(head[i]))
    used = set(late)
    header = next((i for i in occupied if len(filled_cells(head[i])) > len(used) / 2), occupied[0])
    if not any(map(is_numeral, head[header])) or len(filled_cells(head[header])) < len(used):
        header = _past_titles(head, occupied, header, used)
    if header != occupied[0] and _looks_like_data(head, header):
        header = next(i for i in reversed(occupied) if i < header)
    if _looks_like_data(head, header):
        raise DataError(
            f"Line {header + 1} holds data where column names should be. If there are no names, "
            "pass header_row=0 (--header-row 0) to call the columns V1, V2 and so on; if those "
            f"are the names, pass header_row={header + 1}."
        )
    while header + 2 < len(head) and _heads_groups(head, header):
        header += 1
    return header


def _heads_groups(head: Cells, position: int) -> bool:
    """Whether this row only groups the names in the next, as a header with merged cells does."""
    upper, lower, rest = head[position], head[position + 1], head[position + 2 :]
    above, below = filled_cells(upper), filled_cells(lower)
    if len(upper) != len(lower) or any(map(is_numeral, lower)) or not numeric_columns(rest[:20]):
        return False
    if any(_recurs(lower[j], j, rest) or lower[j].lower() in MISSING_NUMBER_WORDS for j in below):
        return False
    spans = any(j - 1 in above & below for j in below - above)
    return spans or (bool(below) and list(upper) == list(lower))


def _recurs(cell: str, column: int, rows: Cells) -> bool:
    return any(column < len(row) and row[column] == cell for row in rows)


def header_cells(head: Cells, header: int, options: ReadOptions) -> list[str]:
    """The names in the header. Rows of groups above it fill its gaps and tell twins apart."""
    if header < 0:
        widths = Counter(len(row) for row in head if filled_cells(row))
        return [f"V{j + 1}" for j in range(widths.most_common(1)[0][0])]
    names = list(head[header])
    for position in range(header - 1, -1, -1):
        upper = head[position]
        if len(upper) != len(names) or not filled_cells(upper):
            break
        if len(filled_cells(upper)) > 1 and _heads_groups(head, position):
            names = [name or group for name, group in zip(names, upper, strict=True)]
        if len(filled_cells(upper)) > 1 and not options.rename_duplicates:
            groups = itertools.accumulate(upper, _own_or_left)
            uses = Counter(names)
            names = [
                f"{group}_{name}" if name and uses[name] > 1 and group not in ("", name) else name
                for name, group in zip(names, groups, strict=True)
            ]
    return names


def _own_or_left(left: str, own: str) -> str:
    return own or left


def title_notes(head: Cells, header: int, options: ReadOptions) -> list[str]:
    titles = [row for row in head[: max(header, 0)] if filled_cells(row)]
    note = f"{text.counted(len(titles), 'line')} above the header passed over."
    may_be_data = options.header_row is None and any(sum(map(is_numeral, x)) > 1 for x in titles)
    return [Caution(note) if may_be_data else note] if titles else []


def _past_titles(head: Cells, occupied: list[int], header: int, used: set[int]) -> int:
    """Move down to a later row of names, if the first wide row is only a wordy title."""
    for i in (i for i in occupied[:50] if i > header):
        filled, title = filled_cells(head[i]), filled_cells(head[header])
        if any(map(is_numeral, head[i])):
            if len(filled) >= len(title):
                break
            continue
        between = (len(filled_cells(row)) for row in head[header + 1 : i])
        set_apart = any(count <= len(used) / 2 for count in between) or head[header][0][:1] == "#"
        better = len(filled & used) > len(title & used) or len(head[header]) > len(head[i])
        recurs = any(_recurs(head[i][j], j, head[i + 1 :]) for j in filled)
        numbers_below = any(is_numeral(cell) for row in head[i + 1 : i + 6] for cell in row)
        if filled >= used - {0} and (set_apart or better) and numbers_below and not recurs:
            header = i
    return header


def numeric_columns(rows: Cells) -> list[int]:
    given = Counter(
        j for row in rows for j in filled_cells(row) if row[j].lower() not in MISSING_NUMBER_WORDS
    )
    numbers = Counter(j for row in rows for j, cell in enumerate(row) if is_numeral(cell))
    return [j for j, count in numbers.items() if count >= 0.9 * given[j]]


def _looks_like_data(head: Cells, position: int) -> bool:
    row = head[position]
    filled = filled_cells(row)
    cells = [row[j] for j in numeric_columns(head[position + 1 : position + 21]) if j in filled]
    cells = [cell for cell in cells if cell.lower() not in MISSING_NUMBER_WORDS]
    if not cells:  # Words alone are data if each is just one of its column's levels.
        rest = [x for x in head[position + 1 :] if x != row]
        varies = any(j < len(x) and x[j] not in ("", row[j]) for x in rest for j in filled)
        return len(filled) > 1 and varies and all(_recurs(row[j], j, rest) for j in filled)
    years = all(re.fullmatch("(19|20)[0-9]{2}", cell) for cell in cells)
    return not years and all(map(is_numeral, cells))


def is_unnamed(name: str) -> bool:
    return bool(re.fullmatch(r"unnamed_\d+", name))


def column_names(header: Sequence[str], options: ReadOptions) -> list[str]:
    """Trimmed names; a column that has none is called by its position."""
    given = [" ".join(tidy(cell).splitlines()) for cell in header]
    names = [name or f"unnamed_{i + 1}" for i, name in enumerate(given)]
    taken: dict[str, int] = {}
    for i, name in enumerate(names):
        if name in taken and given[i] and not options.rename_duplicates:
            raise DataError(
                f"Duplicate header: columns {taken[name] + 1} and {i + 1} are both named {name!r}. "
                "Rename one, or pass rename_duplicates=True (--rename-duplicates) to call the "
                f"later one {name + '_2'!r}."
            )
        suffix = 1
        while names[i] in taken or (suffix > 1 and names[i] in given):
            suffix += 1
            names[i] = f"{name}_{suffix}"
        taken[names[i]] = i
    return names
