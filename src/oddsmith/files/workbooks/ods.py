"""OpenDocument spreadsheets, which state each cell's type, unit and span."""

import re
import zipfile
from collections.abc import Sequence
from xml.etree import ElementTree

from oddsmith.files.workbooks.grid import Grid, Merge, check_size, grid_of
from oddsmith.files.workbooks.number_formats import PERCENT, Unit, number_text, sign_in, time_text

_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")


class Ods:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.sheets: dict[str, bool] = {}
        self._tables: dict[str, _Table] = {}
        hidden, table = set(), _Table()
        with archive.open("content.xml") as file:
            for _, element in ElementTree.iterparse(file):
                match _local(element.tag):
                    case "style" if any(_attributes(x).get("display") == "false" for x in element):
                        hidden.add(_attributes(element)["name"])
                    case "table-row":
                        table.add(element)
                        element.clear()
                    case "table" if name := _attributes(element).get("name"):
                        self.sheets[name] = _attributes(element).get("style-name") not in hidden
                        self._tables[name], table = table, _Table()

    def grid(self, name: str) -> Grid:
        return grid_of(self._tables[name].cells, self._tables[name].merges)

    def openings(self, names: Sequence[str]) -> list[Grid]:
        return list(map(self.grid, names))


class _Table:
    def __init__(self) -> None:
        self.cells: list[tuple[int, int, str]] = []
        self.merges: list[Merge] = []
        self._height = 0

    def add(self, row: ElementTree.Element) -> None:
        top, left = self._height, 0
        self._height += int(_attributes(row).get("number-rows-repeated", 1))
        for cell in row:
            about = _attributes(cell)
            columns = range(left, left + int(about.get("number-columns-repeated", 1)))
            if words := _text(cell, about):
                check_size(len(self.cells) + len(columns) * (self._height - top))
                self.cells += [(i, j, words) for i in range(top, self._height) for j in columns]
                if (span := int(about.get("number-rows-spanned", 1))) > 1:
                    self.merges += [Merge(top, top + span - 1, j) for j in columns]
            left = columns.stop


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _attributes(element: ElementTree.Element) -> dict[str, str]:
    return {_local(name): value for name, value in element.items()}


def _text(cell: ElementTree.Element, about: dict[str, str]) -> str:
    shown = "\n".join(map(_words, cell.iterfind("{*}p")))
    match about.get("value-type"):
        case "float" | "currency" as kind:
            sign = sign_in(shown, kind == "currency" or _shows(shown, float(about["value"])))
            return number_text(float(about["value"]), Unit(sign))
        case "percentage":
            return number_text(float(about["value"]), PERCENT)
        case "date":
            return about["date-value"]
        case "time" if found := _DURATION.fullmatch(about["time-value"]):
            days, hours, minutes, seconds = (float(x or 0) for x in found.groups()[1:])
            days += (hours + minutes / 60 + seconds / 3600) / 24
            return time_text(-days if found[1] else days)
        case "boolean":
            return about["boolean-value"]
        case "error":
            return ""
    return about.get("string-value") or shown


def _shows(shown: str, value: float) -> bool:
    """Whether the number itself is shown, and not a word for it or its thousands."""
    digits = re.sub("[^0-9]", "", shown)
    return bool(digits) and len(digits) >= len(str(int(abs(value)))) and shown[-1].lower() != "k"


def _words(element: ElementTree.Element) -> str:
    spaces = {"s": " " * min(int(_attributes(element).get("c", 1)), 100), "tab": "\t"}
    own = (spaces | {"line-break": "\n"}).get(_local(element.tag), element.text or "")
    return own + "".join(_words(inner) + (inner.tail or "") for inner in element)
