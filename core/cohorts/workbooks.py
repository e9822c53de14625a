"""A workbook's sheets as rows of text."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from python_calamine import CalamineError, CalamineWorkbook

from erlens.core.cohorts.limits import require_few, require_small
from erlens.core.cohorts.values import Row, cell_text
from erlens.models.errors import UserError

_ZIP, _XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_STYLES = "xl/styles.xml"
# Formats 9 and 10 are Excel's built-in percentages.
_PERCENT_STYLE = re.compile(rb'numFmtId="(9|10)"|formatCode="[^"]*%')


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP, _XLS))


def sheet_rows(name: str, content: bytes) -> dict[str, Iterator[Row]]:
    """Largest first, as notes and code lists are smaller than the data that they explain."""
    try:
        percentages = False
        if content.startswith(_ZIP):
            with zipfile.ZipFile(io.BytesIO(content)) as parts:
                _check_size(name, parts)
                styles = parts.read(_STYLES) if _STYLES in parts.namelist() else b""
            percentages = bool(_PERCENT_STYLE.search(styles))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False)
            for title in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise UserError(
            f"{name} cannot be opened as a workbook. Remove any password, or save it as CSV."
        ) from error

    def rows(title: str) -> Iterator[Row]:
        values = sheets[title].to_python(skip_empty_area=False)
        for row, column, shown in _percentages(content, title) if percentages and values else ():
            values[row][column] = shown
        for line, cells in enumerate(values, 1):
            yield line, [cell_text(cell) for cell in cells]

    titles = sorted(sheets, key=lambda title: -sheets[title].height * sheets[title].width)
    return {title: rows(title) for title in titles}


def _check_size(name: str, parts: zipfile.ZipFile) -> None:
    """The reader makes room for a sheet's whole span, and ends the process if there is none."""
    require_small(name, sum(part.file_size for part in parts.infolist()))
    for part in parts.namelist():
        with parts.open(part) as xml:
            span = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml.read(4096))
        if span:
            columns = sum((letter - 64) * 26**at for at, letter in enumerate(span[1][::-1]))
            require_few(name, columns * int(span[2]))


def _percentages(content: bytes, title: str) -> Iterator[tuple[int, int, str]]:
    """Excel stores 90% as 0.9. Only the cell's format tells, and the fast reader gives none."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for row in book[title].iter_rows():
        for cell in row:
            # A quoted or escaped sign is only printed after the number.
            if type(cell.value) in (int, float) and "%" in re.sub(
                r'"[^"]*"|\\.', "", cell.number_format
            ):
                yield cell.row - 1, cell.column - 1, f"{cell.value * 100:.12g}%"
