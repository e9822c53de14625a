"""Numbers, dates and missing values, as they are typed and exported."""

import datetime
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd
from dateutil import parser

DAYS_PER_MONTH = 365.25 / 12
_MISSING = re.compile(
    r"|[-–—.?/]+|'--|\[.*\]|#?n[./]? ?a\.?|n[./]?[dk]\.?|nan|null|missing|unk(nown)?|<na>"
    r"|not (available|applicable|reported|evaluated|known|done|performed|recorded|tested)"
    r"|#[\w/]+[!?]"
)
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ".,"}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/. ]+(\d{1,2})[-/. ]+(\d{4}|\d{2})\b")
# The minus sign, and the full-width digits and punctuation of East Asian keyboards.
_ASCII = {ord("−"): ord("-")} | {code: code - 0xFEE0 for code in range(0xFF01, 0xFF21)}
_MONTH = r"(?:jan|feb|m[aä]r|apr|ma[yi]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    r"(?<![\w.-])(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.]) ?\d\d?\2 ?(?:\d{4}|\d\d)"
    rf"|\d\d?(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/, ]*\d{{2,4}}|{_MONTH} \d\d?\w*,? \d{{4}})(?!\d)",
    re.IGNORECASE,
)
DateOrder = Literal["day-first", "month-first"]
# A line's number, and its cells.
Row = tuple[int, list[str]]


def plain(text: str) -> str:
    """One spelling for comparisons: lower case, no accents, single spaces."""
    letters = unicodedata.normalize("NFKD", text.replace("−", "-").replace("–", "-"))
    return " ".join("".join(c for c in letters if not unicodedata.combining(c)).casefold().split())


def category_key(text: str) -> str:
    """What two spellings of one category share. Accents count, as they may tell words apart."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def is_missing(text: str) -> bool:
    return bool(_MISSING.fullmatch(text.casefold()))


def has_date(text: str) -> bool:
    return bool(_DATE.search(text.translate(_ASCII)))


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def share(test: Callable[[str], object], values: Iterable[str]) -> float:
    """Of the values that pass; 0 if there are none."""
    passed = [bool(test(value)) for value in values]
    return sum(passed) / max(len(passed), 1)


def cell_text(cell: object) -> str:
    """Of a value that a workbook or a statistics package holds with its type."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat()[:10] if isinstance(cell, datetime.date) else str(cell)


def by_value(column: pd.Series, convert: Callable[[str], Any]) -> pd.Series:
    """Converts each distinct value once, as clinical columns hold few."""
    codes, distinct = pd.factorize(column)
    return pd.Series([convert(value) for value in distinct]).take(codes).set_axis(column.index)


def decimal_marks(values: Iterable[str]) -> set[str]:
    """The marks that some value can only be using for decimals: 1,234 shows nothing, 1,5 does."""
    shown = set()
    for value in values:
        number = _bare(value)
        if match := re.fullmatch(r"[-+]?[\d.,]*([.,])\d+(?:[eE][-+]?\d+)?", number):
            mark = match[1]
            if number.count(mark) == 1 and not _GROUPED[mark].fullmatch(number):
                shown.add(mark)
    return shown


def could_group_thousands(values: Iterable[str], mark: str) -> bool:
    return any(_GROUPED[mark].fullmatch(_bare(value)) for value in values)


def parse_number(text: str, decimal: str = ".") -> float:
    """NaN unless the whole text is one finite number."""
    number = _bare(text)
    if "," in number and "." in number:
        decimal = max(",.", key=number.rindex)
    thousands = "," if decimal == "." else "."
    if thousands in number:
        if _GROUPED[thousands].fullmatch(number.partition(decimal)[0]):
            number = number.replace(thousands, "")
        elif decimal not in number:
            decimal = thousands
    number = number.replace(decimal, ".")
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,2})?", number):
        return np.nan
    return float(number)


def date_orders(values: Iterable[str]) -> set[DateOrder]:
    """The orders in which all these dates can be read."""
    orders: set[DateOrder] = {"day-first", "month-first"}
    for value in values:
        if match := _DAY_AND_MONTH.match(value):
            first, second = int(match[1]), int(match[2])
            if first > 12 >= second:
                orders.discard("month-first")
            elif second > 12 >= first:
                orders.discard("day-first")
    return orders


def order_matters(values: Iterable[str]) -> bool:
    return any((m := _DAY_AND_MONTH.match(value)) and int(m[1]) != int(m[2]) for value in values)


def parse_date(text: str, order: DateOrder) -> float:
    """The day's ordinal number; NaN unless day, month and year are all there."""
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        # A spreadsheet's serial number, left when the cell lost its format.
        return datetime.date(1899, 12, 30).toordinal() + int(text[:5])
    day_first = order == "day-first" and not re.match(r"\d{4}", text)
    try:
        # Two defaults give two answers where the text leaves a part out.
        (date,) = {
            parser.parse(text, default=default, dayfirst=day_first, ignoretz=True).date()
            for default in (datetime.datetime(2000, 1, 1), datetime.datetime(2004, 3, 3))
        }
    except (ValueError, OverflowError):
        return np.nan
    # Databases fill an empty date with the first or the last that they can hold.
    if date <= datetime.date(1900, 1, 1) or date.year == 9999:
        return np.nan
    if date > datetime.date.today() and str(date.year) not in text:
        date = date.replace(year=date.year - 100)
    return date.toordinal()


def _bare(text: str) -> str:
    spaced_thousands = r"(?<=\d)[\s'’](?=\d{3}\b)"
    return re.sub(rf"{spaced_thousands}|\s*%$|^'", "", text.translate(_ASCII))
