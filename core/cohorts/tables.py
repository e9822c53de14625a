"""The one table reader: text, Excel, SPSS and Stata files as people save them, to cells of text."""

import csv
import gzip
import io
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import charset_normalizer
import pandas as pd

from erlens.core.access import readable
from erlens.core.cohorts import geo, limits
from erlens.core.cohorts.limits import require_few, require_small
from erlens.core.cohorts.statistics_files import is_statistics_file, read_statistics_file
from erlens.core.cohorts.values import Row
from erlens.core.cohorts.workbooks import is_workbook, sheet_rows
from erlens.models.errors import UserError

# A cBioPortal study, of which only the clinical tables are kept.
MAX_ARCHIVE_BYTES = 20 * 2**30
_DELIMITERS = "\t;|,"
_HEAD_ROWS = 60
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Table:
    name: str
    # Trimmed text, indexed by the line or row of the file.
    cells: pd.DataFrame
    # Empty for a workbook.
    delimiter: str = ""
    sheets: tuple[str, ...] = ()
    sheet: str = ""
    # What the file says of a column beside its heading: a description, or a legend of its codes.
    labels: Mapping[str, str] = field(default_factory=dict)
    # Shared by the sheets of one workbook.
    file: str = ""


@dataclass(frozen=True)
class Source:
    """A table's column names, and its rows yet to be read: a large one need never be held whole."""

    name: str
    columns: list[str]
    rows: Iterator[Row]
    delimiter: str = ""
    sheets: tuple[str, ...] = ()
    sheet: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)


def read_bytes(path: Path) -> bytes:
    try:
        require_small(path.name, readable(path.expanduser()).stat().st_size)
        return path.expanduser().read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_files(files: Iterable[tuple[str, bytes, str]]) -> list[Table]:
    """From (name, content, sheet). Tables are told apart by name, so a repeated one is numbered.

    Where no sheet is named, a workbook gives all that hold a table, the largest first.
    """
    given, tables = list(files), []
    for (name, content, sheet), file in zip(given, _numbered([f[0] for f in given]), strict=True):
        if name.lower().endswith((".tar.gz", ".tgz", ".tar")):
            tables += _archive_tables(name, content)
            continue
        first, *others = _sheets(name, content, sheet)
        tables.append(replace(_table(first()), file=file))
        for other in others:
            # A sheet of notes or a chart is no table.
            with suppress(UserError):
                table = _table(other())
                tables.append(replace(table, name=f"{name} [{table.sheet}]", file=file))
    names = _numbered([table.name for table in tables])
    return [replace(table, name=name) for table, name in zip(tables, names, strict=True)]


def _archive_tables(name: str, content: bytes) -> list[Table]:
    """The clinical tables of a cBioPortal study."""
    tables, kept = [], 0
    try:
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            for member in archive:
                if member.offset_data + member.size > MAX_ARCHIVE_BYTES:
                    raise UserError(
                        f"{name} unpacks to over {MAX_ARCHIVE_BYTES >> 30} GB. "
                        "Unpack it and choose the tables."
                    )
                own = Path(member.name).name
                if own.startswith("data_clinical_") and member.isfile():
                    require_small(name, kept := kept + member.size)
                    file = archive.extractfile(member)
                    tables.append(read_table(own, file.read() if file else b""))
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise UserError(f"{name} is not a whole archive. Download it again.") from error
    if not tables:
        raise UserError(f"{name} holds no data_clinical file. Unpack it and choose the tables.")
    return tables


def read_table(name: str, content: bytes, sheet: str = "") -> Table:
    return _table(_sheets(name, content, sheet)[0]())


def open_table(name: str, content: bytes, sheet: str = "") -> Source:
    """Of a GEO series matrix this gives the expression, where `read_table` gives the samples."""
    return _sheets(name, content, sheet, geo.expression_rows)[0]()


def _table(source: Source) -> Table:
    name = source.name
    body = dict(islice(source.rows, limits.MAX_CELLS // len(source.columns) + 1))
    require_few(name, len(body) * len(source.columns))
    if not body:
        raise UserError(f"{name} has a header but no rows. Check that it was saved whole.")
    rows = [[normalize("NFC", cell.strip()) for cell in row] for row in body.values()]
    cells = pd.DataFrame(rows, index=list(body), columns=source.columns, dtype=object)
    unnamed = cells.columns[cells.columns.str.fullmatch(r"Column \d+")]
    cells = cells.drop(columns=[column for column in unnamed if not cells[column].any()])
    cells = geo.with_characteristics(cells)
    return Table(name, cells, source.delimiter, source.sheets, source.sheet, source.labels)


def _sheets(
    name: str,
    content: bytes,
    sheet: str,
    part: Callable[[Iterator[Row]], Iterator[Row]] = geo.sample_rows,
) -> list[Callable[[], Source]]:
    """A function that opens each. A file that is no workbook counts as one sheet."""
    if content.startswith(b"\x1f\x8b"):
        try:
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limits.MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise UserError(f"{name} is not a whole gzip file. Download it again.") from error
    require_small(name, len(content))
    if is_statistics_file(name, content):
        labels, rows = read_statistics_file(name, content)
        return [partial(Source, name, list(labels), rows, labels=labels)]
    if not is_workbook(content):
        rows, delimiter = _text_rows(name, content)
        return [partial(_source, name, part(rows), delimiter)]
    sheets = sheet_rows(name, content)
    if sheet and sheet not in sheets:
        raise UserError(f"{name} has no sheet '{sheet}'. Choose from: {', '.join(sheets)}.")
    return [
        partial(_source, name, part(sheets[title]), "", tuple(sheets), title)
        for title in ([sheet] if sheet else sheets)
    ]


def _source(
    name: str, rows: Iterator[Row], delimiter: str, sheets: tuple[str, ...] = (), sheet: str = ""
) -> Source:
    filled = (row for row in rows if any(map(str.strip, row[1])))
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise UserError(f"{name} is empty. Check that it was saved whole.")
    at = _header_position([row for _, row in head])
    header = [cell.strip() for cell in head[at][1]]
    first = head[at + 1 :]
    # GDC's tables have two more header rows, the last of them element ids.
    if len(first) > 1 and first[1][1][0].startswith("CDE_ID"):
        first = first[2:]
    # R leaves out the heading of its row names.
    if first and all(len(row) == len(header) + 1 and row[-1] for _, row in first):
        header.insert(0, "")
    body = _body(name, header, (row for part in (first, filled) for row in part))
    columns = [" ".join(cell.split()) or f"Column {at}" for at, cell in enumerate(header, 1)]
    return Source(name, _numbered(columns), body, delimiter, sheets, sheet)


def decoded(name: str, content: bytes) -> str:
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = str(
        charset_normalizer.from_bytes(content, threshold=1, cp_isolation=encodings).best() or ""
    )
    if content.strip() and (not text or "\0" in text[:4096]):
        raise UserError(f"{name} is not a table. Save it as CSV (UTF-8) or as an Excel workbook.")
    return text


def _text_rows(name: str, content: bytes) -> tuple[Iterator[Row], str]:
    text = decoded(name, content)
    lines = _lines(text)
    head = [re.sub(r'"[^"]*"', "", line) for line in islice(_lines(text), _HEAD_ROWS)]

    def regularity(delimiter: str) -> int:
        counts = Counter(line.count(delimiter) for line in head)
        return max((count * lines for count, lines in counts.items()), default=0)

    delimiter = max(_DELIMITERS, key=regularity)

    def rows() -> Iterator[Row]:
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        line = 1
        try:
            for row in reader:
                if reader.line_num > line and max(c.count(delimiter) for c in row) > max(
                    len(row), 2
                ):
                    raise csv.Error
                yield line, row
                line = reader.line_num + 1
        except csv.Error as error:
            raise UserError(
                f"{name}, line {line}: a quotation mark is never closed. Remove or close it."
            ) from error

    return rows(), delimiter


def _lines(text: str) -> Iterator[str]:
    """Lazily, as StringIO and splitlines would both copy a text of hundreds of megabytes."""
    return (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))


def _header_position(rows: list[list[str]]) -> int:
    """The first row that is about as full as any, unless the next is plainly the better header."""
    fullness = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(fullness)
    enough = max(min(2, widest), widest - max(1, widest // 4))
    at = next(index for index, count in enumerate(fullness) if count >= enough)

    def wordy(index: int) -> bool:
        return index < len(rows) and not any(_NUMBER.fullmatch(c.strip()) for c in rows[index])

    uncommented = next((i for i in range(at, len(rows)) if not rows[i][0].startswith("#")), at)
    if uncommented > at and (uncommented > at + 1 or wordy(uncommented)):
        return uncommented
    title = fullness[at] < widest and not rows[at][-1].strip() or len(rows[at]) < widest
    return at + 1 if title and wordy(at + 1) and fullness[at + 1] == widest else at


def _numbered(repeating: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for name in repeating:
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names


def _body(name: str, header: list[str], rows: Iterator[Row]) -> Iterator[Row]:
    width = len(header)
    for line, row in rows:
        if any(map(str.strip, row[width:])):
            raise UserError(
                f"{name}, line {line}: {len(row)} values under {width} headings. "
                "Put quotation marks around any value that holds the separator."
            )
        if row[:width] != header:
            yield line, row[:width] + [""] * (width - len(row))
