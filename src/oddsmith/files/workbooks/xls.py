"""The workbooks of Excel 2003 and before."""

import io
from collections.abc import Sequence
from typing import Any

import xlrd

from oddsmith.files.workbooks.grid import Grid, Merge, grid_of
from oddsmith.files.workbooks.number_formats import ELAPSED, number_text, unit_of


class Xls:
    def __init__(self, raw: bytes) -> None:
        self._book = book = xlrd.open_workbook(
            file_contents=raw, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        self.sheets = {sheet.name: not sheet.visibility for sheet in book.sheets()}
        formats = (book.format_map.get(style.format_key) for style in book.xf_list)
        self._units = [unit_of(getattr(found, "format_str", None) or "") for found in formats]

    def grid(self, name: str) -> Grid:
        sheet = self._book.sheet_by_name(name)
        cells = [
            (i, j, words)
            for i, row in enumerate(sheet.get_rows())
            for j, cell in enumerate(row)
            if (words := self._text(cell))
        ]
        return grid_of(cells, [Merge(top, end - 1, j) for top, end, j, _ in sheet.merged_cells])

    def openings(self, names: Sequence[str]) -> list[Grid]:
        return list(map(self.grid, names))

    def _text(self, cell: Any) -> str:
        match cell.ctype:
            case xlrd.XL_CELL_NUMBER:
                return number_text(cell.value, self._units[cell.xf_index])
            case xlrd.XL_CELL_DATE if self._units[cell.xf_index] == ELAPSED:
                return number_text(cell.value, ELAPSED)
            case xlrd.XL_CELL_DATE:
                return str(xlrd.xldate_as_datetime(cell.value, self._book.datemode))
            case xlrd.XL_CELL_BOOLEAN:
                return "true" if cell.value else "false"
        return cell.value if cell.ctype == xlrd.XL_CELL_TEXT else ""
