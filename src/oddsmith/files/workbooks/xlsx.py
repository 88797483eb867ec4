"""Excel's zipped workbooks.

fastexcel gives the values. It tells nothing of formats or merged cells, fails on newer errors such
as #SPILL!, and lays out every cell up to the furthest, so a sheet's XML is looked over first.
"""

import io
import posixpath
import re
import string
import zipfile
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

import fastexcel
import numpy as np
import polars as pl

from oddsmith import text
from oddsmith.files.workbooks.grid import Grid, Merge, address, strays
from oddsmith.files.workbooks.number_formats import BUILT_IN, ELAPSED, Unit, number_text, unit_of

_OPENING = 1 << 20
_LETTERS = string.ascii_uppercase
_TAG = r"<(?:[a-z0-9]+:)?(?:c|row)(?:[ \t\r\n][^>]*)?>(?:</)?"
_MERGE = rb"""mergeCell\s+ref=["']([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"""


class Xlsb:
    """The binary kind, of which only the values can be had."""

    def __init__(self, raw: bytes) -> None:
        self._book = fastexcel.read_excel(raw)
        self.sheets = {
            name: self._book.load_sheet(name, n_rows=0).visible == "visible"
            for name in self._book.sheet_names
        }

    def grid(self, name: str) -> Grid:
        return Grid(_values(self._book, name)[0])

    def openings(self, names: Sequence[str]) -> list[Grid]:
        return list(map(self.grid, names))


class Xlsx:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}
        links = {x.get("Id"): x.attrib for x in self._tree("xl/_rels/workbook.xml.rels")}
        self.sheets: dict[str, bool] = {}
        self._paths: dict[str, str] = {}
        for sheet in self._tree("xl/workbook.xml").iterfind("{*}sheets/{*}sheet"):
            name = sheet.attrib["name"]
            link = links[next((v for k, v in sheet.items() if k.endswith("}id")), "")]
            path = posixpath.normpath(posixpath.join("/xl", link["Target"])).lstrip("/")
            self._paths[name] = self._parts[path.lower()]
            is_cells = link["Type"].endswith("/worksheet")
            self.sheets[name] = is_cells and sheet.get("state", "visible") == "visible"

    def grid(self, name: str) -> Grid:
        return self._grids({name: self._archive.read(self._paths[name])})[0]

    def openings(self, names: Sequence[str]) -> list[Grid]:
        return self._grids({name: self._opening(name) for name in names})

    def _opening(self, name: str) -> bytes:
        with self._archive.open(self._paths[name]) as file:
            start = file.read(_OPENING)
        ends = list(re.finditer(rb"</(\w+:|)row>", start))
        if len(start) < _OPENING or len(ends) < 5:
            return self._archive.read(self._paths[name])
        return start[: ends[-1].end()] + b"</%bsheetData></%bworksheet>" % (ends[-1].groups() * 2)

    def _tree(self, path: str) -> ElementTree.Element:
        return ElementTree.fromstring(self._archive.read(self._parts[path]))

    def _units(self) -> dict[int, Unit]:
        """For each style that shows one."""
        if "xl/styles.xml" not in self._parts:
            return {}
        styles = self._tree("xl/styles.xml")
        codes = BUILT_IN | {
            int(x.attrib["numFmtId"]): x.get("formatCode", "")
            for x in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        used = (int(x.get("numFmtId", 0)) for x in styles.iterfind("{*}cellXfs/{*}xf"))
        units = (unit_of(codes.get(number, "")) for number in used)
        return {style: unit for style, unit in enumerate(units) if unit.sign}

    def _grids(self, sheets: Mapping[str, bytes]) -> list[Grid]:
        units, grids = self._units(), []
        mended = {name: _mended(xml, units) for name, xml in sheets.items()}
        book = fastexcel.read_excel(self._repacked({k: v[0] for k, v in mended.items()}))
        for name, (xml, styled, notes) in mended.items():
            words, numbers = _values(book, name)
            for (j, style), cells in styled.group_by("column", "style"):
                if j in numbers:
                    rows = cells["row"].filter(cells["row"] < len(numbers[j]))
                    rows = rows.filter(numbers[j].gather(rows).is_not_null())
                    shown = [number_text(x, units[style]) for x in numbers[j].gather(rows)]
                    words[j] = words[j].scatter(rows, pl.Series(shown, dtype=pl.String))
            merges = [
                Merge(int(top) - 1, int(bottom) - 1, _position(letters.decode()))
                for letters, top, bottom in re.findall(_MERGE, xml[xml.rfind(b"sheetData>") :])
            ]
            grids.append(Grid(words, notes).filled_down(merges))
        return grids

    def _repacked(self, sheets: Mapping[str, bytes]) -> bytes:
        """A workbook with just these sheets' cells."""
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for part in self._parts.values():
                if part.endswith((".xml", ".rels")) and part not in self._paths.values():
                    archive.writestr(part, self._archive.read(part))
            for name, xml in sheets.items():
                archive.writestr(self._paths[name], xml)
        return packed.getvalue()


def _mended(xml: bytes, styles: Mapping[int, Unit]) -> tuple[bytes, pl.DataFrame, list[str]]:
    """The sheet without its errors and stray cells, its numbers in `styles`, and notes."""
    errors = 0
    if b't="e"' in xml:
        xml, errors = _without(xml, 't="e"')
    cells = _filled_cells(xml)
    rows, columns = cells["row"].to_numpy(), cells["column"].to_numpy()
    far, notes = strays(rows, columns)
    if far.any():
        places = "|".join(address(int(rows[k]), int(columns[k])) for k in np.flatnonzero(far))
        xml = _without(xml, f'r="(?:{places})"')[0]
    if errors:
        notes.append(
            f"{text.counted(errors, 'cell')} with an error, such as #N/A, read as missing."
        )
    styled = (cells if styles else cells.clear()).filter(_attribute("t").fill_null("n") == "n")
    styled = styled.with_columns(style=_attribute("s").cast(pl.Int64, strict=False))
    if elapsed := "|".join(str(style) for style in styles if styles[style] == ELAPSED):
        xml = re.sub(f' s="(?:{elapsed})"'.encode(), b"", xml)  # So that they come as numbers.
    return xml, styled.filter(pl.col("style").is_in(list(styles))), notes


def _without(xml: bytes, attribute: str) -> tuple[bytes, int]:
    pattern = rf"(?s)<(\w+:|)c\s[^>]*?\b{attribute}[^>]*(?<!/)>.*?</\1c>"
    return re.subn(pattern.encode(), b"", xml)


def _attribute(name: str) -> pl.Expr:
    """Splitting is several times as quick as a regular expression's groups."""
    rest = pl.col("tag").str.splitn(f' {name}="', 2).struct[1]
    return rest.str.splitn('"', 2).struct[0]


def _filled_cells(xml: bytes) -> pl.DataFrame:
    """The opening tag, row and column of each."""
    tags = pl.Series("tag", [xml.decode(errors="replace")]).str.extract_all(_TAG).explode()
    cells = tags.drop_nulls().to_frame().lazy()
    reference, count = pl.col("reference"), pl.int_range(pl.len())
    cells = cells.with_columns(
        reference=_attribute("r"), is_row=pl.col("tag").str.contains("row", literal=True)
    )
    letters = reference.str.strip_chars_end("0123456789")
    found = cells.with_columns(
        row=reference.str.strip_chars_start(_LETTERS).cast(pl.Int64, strict=False) - 1,
        letters=letters,
    ).collect(engine="streaming")
    names = found["letters"].unique().drop_nulls().to_list()
    positions = {name: _position(name) for name in names}
    column = pl.col("letters").replace_strict(positions, default=None, return_dtype=pl.Int64)
    # A row or a cell that has no reference follows the one before.
    rows_begun = pl.col("is_row").cum_sum().cast(pl.Int64)
    return found.select(
        "tag",
        "is_row",
        row=(pl.col("row") - rows_begun).forward_fill().fill_null(-1) + rows_begun,
        column=(pl.when("is_row").then(-1).otherwise(column) - count).forward_fill() + count,
    ).filter(~pl.col("is_row"), *(~pl.col("tag").str.ends_with(end) for end in ("/>", "</")))


def _position(letters: str) -> int:
    return sum((_LETTERS.find(x) + 1) * 26**k for k, x in enumerate(reversed(letters))) - 1


def _values(
    book: fastexcel.ExcelReader, name: str
) -> tuple[dict[int, pl.Series], dict[int, pl.Series]]:
    """Each column as text and as numbers. Typed reading would turn a late "<5" into a null."""

    def load(dtype: "fastexcel.DType") -> dict[int, pl.Series]:
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        positions = [column.absolute_index for column in sheet.selected_columns]
        return dict(zip(positions, sheet.to_polars() if positions else (), strict=True))

    words, numbers = load("string"), load("float")
    return {j: _with_every_digit(words[j], numbers[j]) for j in words}, numbers


def _with_every_digit(words: pl.Series, numbers: pl.Series) -> pl.Series:
    rounded = words.cast(pl.Float64, strict=False)
    differs = ((rounded != numbers) & numbers.is_not_null()).fill_null(False)
    return numbers.cast(pl.String).zip_with(differs, words) if differs.any() else words
