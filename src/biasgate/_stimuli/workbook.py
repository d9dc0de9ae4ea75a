"""Reads the sheets of an Excel workbook as a person sees them."""

import contextlib
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import openpyxl
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange

from biasgate._base.errors import BiasgateError
from biasgate._base.files import MIB
from biasgate._stimuli.cell_formats import as_shown

_MAX_BYTES = 128 * MIB  # unpacked; a workbook takes far longer to read than text of its size


class Sheet(NamedTuple):
    title: str
    is_hidden: bool
    rows: dict[int, list[str]]
    """The cells of each row that is not empty, by the row's number."""
    merged: Sequence[CellRange]
    """Only the first cell of each range has a value."""
    uncalculated: Sequence[tuple[int, int]]
    """The row and the column of each formula whose value the file lacks. Both count from 1."""


def read_sheets(path: Path, as_stored: bool) -> list[Sheet]:
    """A formula gives the value that the spreadsheet last showed."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > _MAX_BYTES:
                raise BiasgateError(f"{path}: unpacks to more than {_MAX_BYTES // MIB} MiB; save it as CSV")
            # Programs that cannot calculate set this, and some of them save 0 as the value of every formula.
            settings = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
            needs_calculation = any(b'fullCalcOnLoad="1"' in text for text in settings)
        with (
            warnings.catch_warnings(action="ignore"),  # they are about styles and the like, which are not read
            contextlib.closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook,
        ):
            return [_sheet(worksheet, needs_calculation, as_stored) for worksheet in workbook.worksheets]
    except BiasgateError:
        raise
    except OSError as error:
        raise BiasgateError(f"{path}: {error.strerror or error}") from None
    except Exception as error:  # a damaged workbook raises the errors of zipfile, of the XML parser and of openpyxl
        raise BiasgateError(f"{path}: not an Excel workbook, or damaged, or locked by a password ({error})") from None


def _sheet(worksheet: Any, needs_calculation: bool, as_stored: bool) -> Sheet:
    def text(cell: Any) -> str:
        if as_stored and type(cell.value) in (int, float):
            return repr(cell.value)
        return "" if cell.value is None else as_shown(cell.value, cell.number_format).strip()

    worksheet.reset_dimensions()  # some programs state a wrong size, and the rows beyond it would be lost
    rows = {}
    for number, row in enumerate(worksheet.iter_rows(), 1):
        cells = list(map(text, row))
        if any(cells):
            rows[number] = cells
    merged, uncalculated = [], []
    for name, element in _elements(worksheet):
        if name == "mergeCell":
            merged.append(CellRange(element.attrib["ref"]))
        elif name == "c" and element.find("{*}f") is not None and "r" in element.attrib:
            saved = element.findtext("{*}v")
            is_empty_text = element.get("t") == "str" and saved is not None
            if not (saved or is_empty_text) or (needs_calculation and saved == "0"):
                uncalculated.append(coordinate_to_tuple(element.attrib["r"]))
    return Sheet(worksheet.title, worksheet.sheet_state != "visible", rows, merged, uncalculated)


def _elements(worksheet: Any) -> Iterator[tuple[str, ElementTree.Element]]:
    """The sheet's XML, since openpyxl reads merged cells only in a mode that keeps an object for every cell."""
    with worksheet._get_source() as source:
        for _, element in ElementTree.iterparse(source):
            name = element.tag.rpartition("}")[2]
            yield name, element
            if name == "row":
                element.clear()
