"""Reads one table's columns as clinical values, and asks where they can be read two ways."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from erlens.core.cohorts import vocabulary
from erlens.core.cohorts.cohort import Remark
from erlens.core.cohorts.fields import heading_words, legend_in, names_survival, unit_in_name
from erlens.core.cohorts.questions import LEAVE_OUT, Answers, Questions
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.values import (
    DAYS_PER_MONTH,
    DateOrder,
    by_value,
    category_key,
    could_group_thousands,
    date_orders,
    decimal_marks,
    is_missing,
    order_matters,
    parse_date,
    parse_number,
    plain,
)
from erlens.core.cohorts.vocabulary import DEATH_ENDPOINTS
from erlens.models.errors import UserError

MONTHS_PER = {"days": 1 / DAYS_PER_MONTH, "weeks": 7 / DAYS_PER_MONTH, "months": 1.0, "years": 12.0}
MAX_CHOICES = 12
MAX_MONTHS = 60 * 12
_TYPED_UNIT = re.compile(
    r"(?<=\d)\s*(days?|weeks?|months?|years?|yrs?|mos?|[dmy])\.?$", re.IGNORECASE
)


class ColumnReader:
    def __init__(self, table: Table, answers: Answers) -> None:
        self.table = table
        self.questions = Questions(table.name, answers)
        self.remarks: list[Remark] = []
        # What the user should know, and need not answer.
        self.notes: list[str] = []
        self._present: dict[str, list[str]] = {}
        self._settled: set[tuple[str, str]] = set()

    def present(self, column: str) -> list[str]:
        if column not in self._present:
            self._present[column] = [
                v for v in self.table.cells[column].unique() if not is_missing(v)
            ]
        return self._present[column]

    def revise(self, cells: pd.DataFrame) -> None:
        self.table, self._present = replace(self.table, cells=cells), {}

    def heading(self, column: str) -> str:
        return f"{column} {self.table.labels.get(column, '')}".strip()

    def decoder(self, column: str) -> Callable[[str], str]:
        legend = legend_in(self.heading(column))
        return lambda value: legend.get(value, value)

    def decoded(self, column: str) -> pd.Series:
        """The cells, with the words of the column's legend in place of its codes."""
        cells = self.table.cells[column]
        return by_value(cells, self.decoder(column)) if legend_in(self.heading(column)) else cells

    def note(self, column: str, rows: pd.Series, reason: str) -> None:
        values = self.table.cells.loc[rows, column]
        self.remarks += [
            Remark(file=self.table.name, line=line, column=column, value=value, reason=reason)
            for line, value in zip(values.index, values, strict=True)
        ]

    def number(self, column: str) -> pd.Series:
        return self.checked(column, self.numbers(column), "a number")

    def age(self, column: str) -> pd.Series:
        years = self.numbers(column)
        if years.median() > 1000:  # GDC gives age in days.
            years = years / MONTHS_PER["years"] / DAYS_PER_MONTH
        return self.checked(column, years.where(years.between(0, 120, "right")), "an age")

    def event(self, column: str, endpoint: str) -> pd.Series:
        cells, present = self.decoded(column), self.present(column)
        events = {
            v: vocabulary.parse_event(v, endpoint) for v in map(self.decoder(column), present)
        }
        outcome = "death" if endpoint in DEATH_ENDPOINTS else "progression or relapse"
        events = {value: event for value, event in events.items() if not is_missing(value)}
        # Under "Censored", "Alive" or a registry's "Vital status", 1 may well mean no event.
        heading = " ".join(heading_words(self.table.labels.get(column) or column))
        inverted = re.search(
            r"cens|alive|vital|(free|surv\w*)$", f"{plain(column)} {heading}"
        ) and any(
            re.fullmatch(r"[01]([.,]0+)?|y(es)?|no?|true|false", plain(value)) for value in events
        )
        if (inverted or None in events.values()) and 0 < len(events) <= MAX_CHOICES:
            understood = [] if inverted else [v for v, event in events.items() if event == 0]
            events = self.ask_codes(column, list(events), outcome, "censored", understood)
        event = self.checked(column, cells.map(events).astype(float), "a status")
        empty = by_value(cells, lambda value: not value.strip("-–—. ") or value == "NA")
        if event.min() == 1 and empty.any():
            text = f"'{column}' marks only {outcome}. What do its {empty.sum():,} empty cells mean?"
            if self.questions.ask(f"{column} empty", text, ["no event", "unknown"]) == "no event":
                event = event.mask(empty, 0)
        return event

    def ask_codes(
        self, column: str, values: Sequence[str], yes: str, no: str, understood: Sequence[str] = ()
    ) -> dict[str, int | None]:
        """1 for `yes` and 0 for `no`. Of several other codes, some may stand for "not known"."""
        text = f"Which values of '{column}' mean {yes}?"
        chosen = self.questions.ask_several(column, text, sorted(values))
        rest: Sequence[str] = sorted(set(values) - set(chosen))
        if len(rest) > 1 and set(rest) - set(understood) and self.questions.answered(column):
            text = f"Which values of '{column}' mean {no}? The others count as unknown."
            rest = self.questions.ask_several(f"{column} {no}", text, rest)
        self.settle(column, values)
        return {value: 1 if value in chosen else 0 if value in rest else None for value in values}

    def settle(self, column: str, values: Sequence[str]) -> None:
        """These values have been explained, so none of them is listed as not understood."""
        self._settled |= {(column, value) for value in values}

    def fills_with_zero(self, column: str) -> bool:
        """Whether 0 stands for "did not happen", as it often does under "Days to death"."""
        zeros = by_value(self.table.cells[column], lambda value: parse_number(value) == 0)
        return is_many(zeros.sum(), len(zeros)) and not names_survival(self.heading(column))

    def months(self, column: str, unit: str | None = None) -> pd.Series:
        typed = by_value(
            self.table.cells[column], lambda v: (m := _TYPED_UNIT.search(v)) and unit_in_name(m[1])
        )
        numbers = self.numbers(column)
        # A run of nines that recurs above every other value is a code for "not known".
        top = numbers == numbers.max()
        numbers = numbers.mask(top & numbers.isin([999, 9999, 99999]) & (top.sum() > 1))
        if self.fills_with_zero(column):
            numbers = numbers.mask(numbers == 0)
        unit = unit or unit_in_name(self.heading(column))
        bare = numbers[typed.isna()].dropna()
        if len(bare) and (unit is None or not _plausible(bare * MONTHS_PER[unit])):
            text = f"Is '{column}' in days, weeks, months or years? It runs to {bare.max():g}."
            unit = self.questions.ask(column, text, list(MONTHS_PER))
        months = numbers * typed.map(MONTHS_PER).fillna(MONTHS_PER[unit or "months"])
        return months.where(months.between(0, MAX_MONTHS))

    def dates(self, columns: Sequence[str]) -> dict[str, pd.Series]:
        """Day numbers. One file has one date order, so any column may settle it for all."""
        values = [value for column in columns for value in self.present(column)]
        orders = sorted(date_orders(values))
        if not orders:
            raise UserError(
                f"{self.table.name} mixes day-first and month-first dates. Write "
                "them as 2021-03-31."
            )
        for column in columns:
            _require_unswapped(self.table.name, column, self.present(column))
        order = orders[0]
        if len(orders) > 1 and order_matters(values):
            example = next(value for value in values if order_matters([value]))
            text = f"Is the date {example} day-first or month-first?"
            order = cast(DateOrder, self.questions.ask("dates", text, orders))
        return {column: self._each(column, lambda v: parse_date(v, order)) for column in columns}

    def other(self, column: str) -> pd.Series:
        """Numbers if nearly all are; otherwise text, with one spelling for each value."""
        cells, present = self.table.cells[column], self.present(column)
        sample = present[:200]
        coded = any(re.fullmatch(r"0\d+|\d{16,}", value) for value in sample)
        if not coded and sum(np.isfinite(parse_number(v)) for v in sample) * 2 > len(sample):
            numbers = self._each(column, self._number_parser(column))
            if numbers.notna().sum() >= 0.9 * cells.isin(present).sum():
                return self.checked(column, numbers, "a number")
        spelling: dict[str, str] = {}
        for value in cells[cells.isin(present)].value_counts().index:
            spelling.setdefault(category_key(value), value)
        return cells.map({value: spelling[category_key(value)] for value in present}).astype(object)

    def numbers(self, column: str) -> pd.Series:
        parse = self._number_parser(column)
        return self._each(column, lambda value: parse(_TYPED_UNIT.sub("", value)))

    def _number_parser(self, column: str) -> Callable[[str], float]:
        values = self.present(column)
        grouped = [mark for mark in ",." if could_group_thousands(values, mark)]
        marks = (decimal_marks(values) or self._file_marks) if grouped else {"."}
        if len(marks) != 1:
            # 2.130 beside 487 is hardly a decimal.
            hundreds = any(re.fullmatch(r"\d{3}", value) for value in values)
            if grouped == ["."] and self.table.delimiter != ";" and not hundreds:
                marks = {"."}
            else:
                example = next(v for v in values if could_group_thousands([v], grouped[0]))
                text = f"In '{column}', {example} can be read two ways. What marks the decimals?"
                marks = {
                    ","
                    if self.questions.ask("decimal", text, ["point", "comma"]) == "comma"
                    else "."
                }
        (mark,) = marks
        return lambda value: parse_number(value, mark)

    @cached_property
    def _file_marks(self) -> set[str]:
        return decimal_marks(self.table.cells.head(500).to_numpy().ravel())

    def _each(self, column: str, parse: Callable[[str], Any]) -> pd.Series:
        return by_value(self.table.cells[column], parse).astype(float)

    def checked(self, column: str, values: pd.Series, what: str) -> pd.Series:
        """Records each value that was there but not understood, and asks if there are many."""
        cells = self.decoded(column)
        unread = [
            value
            for value in cells[values.isna()].unique()
            if not is_missing(value) and (column, value) not in self._settled
        ]
        if unread:
            rows = values.isna() & cells.isin(unread)
            self.note(column, rows, f"Not understood as {what}")
            pending = any(not q.answer for q in self.questions if q.about == column)
            if is_many(rows.sum(), values.count() + rows.sum()) and not pending:
                text = (
                    f"{rows.sum():,} values of '{column}', such as '{unread[0]}', are not "
                    f"understood as {what}. Correct them, or leave them out."
                )
                self.questions.ask(f"{column} unread", text, [LEAVE_OUT])
        return values


def is_many(lost: int, of: int) -> bool:
    """Enough to bias a result, rather than a few slips."""
    return lost >= 3 and lost > 0.1 * of


def _plausible(months: pd.Series) -> bool:
    return bool(months.quantile(0.9) < MAX_MONTHS and (len(months) < 20 or months.max() > 9))


def _require_unswapped(file: str, column: str, values: Sequence[str]) -> None:
    """Excel converts the dates that fit its own order, wrongly, and leaves the others as text."""
    days = [int(value[8:10]) for value in values if re.match(r"\d{4}-\d\d-\d\d", value)]
    if len(days) >= 8 and max(days) <= 12 and len(date_orders(values)) == 1:
        raise UserError(
            f"In {file}, a spreadsheet seems to have swapped day and month in some of '{column}', "
            "and left the rest as text. Open the original again with the right date order."
        )
