"""Reading CSV and its relatives. The first lines show the layout; polars parses the rest."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from oddsmith import text
from oddsmith.data import numerals
from oddsmith.data.cells import LEADING_ZERO
from oddsmith.data.options import MISSING_NUMBER_WORDS, Caution, ReadOptions
from oddsmith.errors import DataError
from oddsmith.files import layout, stray_rows
from oddsmith.files.content import Content
from oddsmith.files.row_names import has_row_names
from oddsmith.files.sheet import Sheet

_HEAD_BYTES = 1 << 18
_SEPARATORS = "\t;|,"
_PLAIN_NUMBER = re.compile(r"-?[0-9]{0,14}(\.[0-9]+)?([eE][+-]?[0-9]+)?")


@dataclass(frozen=True)
class Dialect:
    """What a file's first lines show. `numeric` has the missing word of each column of numbers."""

    skip: int  # The lines above the data.
    separator: str
    decimal: str | None
    names: list[str]
    numeric: dict[str, str]
    regular: bool  # Whether polars can parse it as it stands.
    notes: list[str]

    def sheet(self, body: pl.DataFrame, options: ReadOptions, notes: Iterable[str] = ()) -> Sheet:
        separator = self.separator.replace(" ", ",")
        return Sheet(body, options, [*self.notes, *notes], True, self.decimal, separator)


def read_delimited(
    content: Content, options: ReadOptions, keep_empty: bool, as_text: bool
) -> Sheet:
    dialect = find_dialect(content.opening, options)
    body = parse(content, replace(dialect, numeric={}) if as_text else dialect, keep_empty)
    body, notes = stray_rows.data_rows(body, options, keep_empty)
    return dialect.sheet(body, options, [*notes, *content.notes])


def find_dialect(opening: bytes, options: ReadOptions) -> Dialect:
    lines = _first_lines(opening)
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0], re.I) if lines else None
    if declared:
        lines[0] = "\n"
    separator = options.separator or (declared[1] if declared else _find_separator(lines))
    separator = str(ReadOptions(separator=separator).separator)
    ends, head = [], []
    for line_number, row in _records(iter(lines), separator, strict=False):
        ends.append(line_number)
        head.append([cell.strip() for cell in row])
    header = layout.find_header(head, options)
    rows = [row for row in head[header + 1 :] if any(row)]
    skip = ends[header] if header >= 0 else int(bool(declared))
    cells = _unguarded(pl.Series(layout.header_cells(head, header, options))).to_list()
    first_line = next((line for line in lines[skip:] if line.strip()), "")
    cells, notes = _fitted(cells, rows, first_line, separator, options)
    names = layout.column_names(cells, options)
    samples = [[row[j] for row in rows if j < len(row) and row[j]] for j in range(len(names))]
    decimal = options.decimal or _likely_decimal(samples, separator)
    numeric = {
        name: _missing_word(sample, options)
        for name, sample in zip(names, samples, strict=True)
        if decimal in (None, ".") and _plainly_numeric(sample, options)
    }
    regular = separator != " " and not re.search(rb'\r[^\n]| "|" ', opening[:_HEAD_BYTES])
    notes += layout.title_notes(head, header, options)
    return Dialect(skip, separator, decimal, names, numeric, regular, notes)


def _lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace")


def _first_lines(content: bytes) -> list[str]:
    stream = _lines(content)
    lines = list(itertools.islice(stream, 30))
    room = _HEAD_BYTES * len(lines) // max(sum(map(len, lines)), 1)
    return lines + list(itertools.islice(stream, min(room, layout.HEAD_ROWS)))


def _records(
    lines: Iterator[str], separator: str, strict: bool, before: int = 0
) -> Iterator[tuple[int, list[str]]]:
    """Each record, with the number of the line on which it ends."""
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    elif strict:
        lines = (re.sub(f'" +(?={re.escape(separator)}|$)', '"', line) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    start = before + 1
    try:
        for row in reader:
            yield before + reader.line_num, row
            start = before + reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"The record that starts on line {start:,} cannot be read ({error}). Look there for a "
            "quotation mark that is not closed, or not doubled inside a quoted cell."
        ) from None


def _find_separator(lines: list[str]) -> str:
    """The mark that splits the most lines into the same number of cells."""
    lines = [line for line in lines[:100] if line.strip()]

    def evenness(separator: str) -> tuple[float, int]:
        rows = [row for _, row in _records(iter(lines), separator, strict=False)]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(1, 0))
        named = any(len(row) > 1 and not all(map(layout.is_numeral, row)) for row in rows)
        # One column of decimal commas splits evenly too, but has no row of names to match.
        lone = width == 2 and separator == "," and len(rows[0]) == 1 and not named
        return (0 if lone else count / max(len(rows), 1)), width

    scores = {separator: evenness(separator) for separator in _SEPARATORS}
    best = max(scores, key=lambda separator: scores[separator])
    if scores[best][0] >= 0.3:
        return best
    # Under a header that has no cell for the row names, only the other lines are even.
    widths = [len(row) for _, row in _records(iter(lines), " ", strict=False)]
    is_even = len(set(widths[1:])) == 1 and widths[1] > 1 and widths[1] - widths[0] in (0, 1)
    is_worded = len(widths) > 1 and widths[0] == 1 and not lines[0].startswith('"')
    return " " if is_even and not is_worded else "\t"


def _fitted(
    header: list[str], rows: list[list[str]], first_line: str, separator: str, options: ReadOptions
) -> tuple[list[str], list[str]]:
    """The header, widened for row names or for separators that end the data lines; and notes."""
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    full = [row for row in rows if len(row) == width]
    if width == len(header) + 1:
        if options.row_names is not None:
            return ["", *header] if options.row_names else [*header, ""], []
        if has_row_names(header, full, first_line, separator):
            note = (
                "The header is one cell short, so each line's first cell was taken for a row "
                "name; if it is not, pass row_names=False (--no-row-names)."
            )
            return ["", *header], [note if any(row[-1] for row in full) else Caution(note)]
    if any(any(row[len(header) :]) for row in full):
        return header, []
    return header + [""] * (width - len(header)), []


def _likely_decimal(samples: list[list[str]], separator: str) -> str | None:
    marked = [
        pl.Series([cell for cell in sample if cell.lower() not in MISSING_NUMBER_WORDS])
        for sample in samples
        if any(layout.is_numeral(cell) and ("." in cell or "," in cell) for cell in sample)
    ]
    return numerals.decimal_mark(marked) or ("?" if separator == ";" else None)


def _missing_words(sample: list[str], options: ReadOptions) -> list[str]:
    if options.missing is not None:
        return [cell for cell in sample if cell in options.missing]
    return [cell for cell in sample if cell.lower() in MISSING_NUMBER_WORDS]


def _missing_word(sample: list[str], options: ReadOptions) -> str:
    default = "NA" if options.missing is None or "NA" in options.missing else ""
    return next(iter(_missing_words(sample, options)), default)


def _plainly_numeric(sample: list[str], options: ReadOptions) -> bool:
    cells = set(sample) - set(_missing_words(sample, options))
    return bool(cells) and all(
        _PLAIN_NUMBER.fullmatch(cell) and not re.match(LEADING_ZERO, cell) for cell in cells
    )


def parse(
    content: Content, dialect: Dialect, keep_empty: bool, before: int = 0, last: bool = True
) -> pl.DataFrame:
    """The records under the header. `content` follows `before` lines, and may not be `last`."""
    as_text = replace(dialect, numeric={})
    attempts = [(True, dialect)] * content.on_disk + [(False, dialect), (False, as_text)]
    for in_place, attempt in attempts if dialect.regular else ():
        try:
            body = polars_csv(content.path if in_place else content.text, attempt)
        except (pl.exceptions.PolarsError, OSError):  # It takes a start such as x^ for compression.
            continue
        # polars fills a short line with nulls and says nothing, so count the separators.
        if not body[:, -1].has_nulls() or _all_lines_full(
            content.raw if in_place else content.text,
            dialect.skip,
            dialect.separator,
            body,
            keep_empty,
        ):
            return body
        break
    strict = _regularised(content.text, dialect, before, last)
    return polars_csv(strict, replace(as_text, skip=1, separator=","))


def polars_csv(
    content: bytes | Path, dialect: Dialect, columns: Sequence[str] | None = None
) -> pl.DataFrame:
    schema = {name: pl.Float64 if name in dialect.numeric else pl.String for name in dialect.names}
    if content == b"\n":
        return pl.DataFrame(schema=schema)
    table = pl.scan_csv(
        content,
        has_header=False,
        glob=False,
        separator=dialect.separator,
        skip_lines=dialect.skip,
        schema=schema,
        null_values={name: word for name, word in dialect.numeric.items() if word} or None,
    )
    body = (table if columns is None else table.select(pl.selectors.by_name(columns))).collect()
    return body.with_columns(_unguarded(x) for x in body if x.dtype == pl.String)


def _unguarded(words: pl.Series) -> pl.Series:
    """Without the apostrophe that keeps a spreadsheet from running text as a formula."""
    if not words.str.starts_with("'").any():
        return words
    return words.str.replace(text.QUOTED_FORMULA, "$1")


def _all_lines_full(
    content: bytes, skip: int, separator: str, body: pl.DataFrame, keep_empty: bool
) -> bool:
    above = sum(line.count(separator) for line in itertools.islice(_lines(content), skip))
    quoted = sum(
        int(column.str.count_matches(separator, literal=True).sum())
        for column in body
        if column.dtype == pl.String
    )
    empty = 0 if keep_empty else body.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    found = content.count(separator.encode()) - above - quoted
    return found in ((body.height - blank) * (body.width - 1) for blank in (0, empty))


def _regularised(content: bytes, dialect: Dialect, before: int, last: bool) -> bytes:
    """A blank line and then the data as strict CSV, or an error that names the line at fault."""
    skip, separator, width = dialect.skip, dialect.separator, len(dialect.names)
    output = io.StringIO()
    output.write("\n")
    writer = csv.writer(output, lineterminator="\n")
    lines = ("\n" if i < skip else line for i, line in enumerate(_lines(content)))
    short: tuple[int, int] | None = None
    for line, row in _records(lines, separator, True, before):
        if line <= before + skip or (width > 1 and len(row) < 2 and not "".join(row).strip()):
            continue
        filled = sum(1 for cell in row if cell.strip())
        if short and filled > 1:
            raise _ragged(*short, width, separator)
        if "".join(row[width:]).strip() or (len(row) < width and filled > 1):
            raise _ragged(line, len(row), width, separator)
        if len(row) < width and filled:  # A footnote, if only such lines follow.
            short = short or (line, len(row))
        writer.writerow(row[:width] + [""] * (width - len(row)))
    if short and not last:
        raise _ragged(*short, width, separator)
    return output.getvalue().encode()


def _ragged(line: int, found: int, width: int, separator: str) -> DataError:
    advice = (
        f"Put quotation marks around any cell that holds {separator!r}"
        if found > width
        else f"Add a {separator!r} for each empty cell, or delete the line if it was cut short"
    )
    return DataError(
        f"Line {line:,} has {text.counted(found, 'cell')}, but the header has {width}. {advice}. "
        "If the separator or the header was misjudged, pass separator= or header_row= "
        "(--separator, --header-row)."
    )
