"""Reads one table's columns as clinical values, and asks where they can be read two ways."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from erlens.core.cohorts import vocabulary
from erlens.core.cohorts.cohort import Remark
from erlens.core.cohorts.fields import unit_in_name
from erlens.core.cohorts.questions import Answers, Questions
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.values import (
    DAYS_PER_MONTH,
    DateOrder,
    by_value,
    could_group_thousands,
    date_orders,
    decimal_marks,
    is_missing,
    order_matters,
    parse_date,
    parse_number,
    plain,
)
from erlens.core.cohorts.vocabulary import NEGATIVE, POSITIVE
from erlens.models.errors import UserError

MONTHS_PER = {"days": 1 / DAYS_PER_MONTH, "weeks": 7 / DAYS_PER_MONTH, "months": 1.0, "years": 12.0}
_MAX_CHOICES = 12
_TYPED_UNIT = re.compile(
    r"(?<=\d)\s*(days?|weeks?|months?|years?|yrs?|mos?|[dmy])\.?$", re.IGNORECASE
)


class ColumnReader:
    def __init__(self, table: Table, answers: Answers) -> None:
        self.table = table
        self.questions = Questions(table.name, answers)
        self.remarks: list[Remark] = []

    def present(self, column: str) -> list[str]:
        return [value for value in self.table.cells[column].unique() if not is_missing(value)]

    def note(self, column: str, rows: pd.Series, reason: str) -> None:
        values = self.table.cells.loc[rows, column]
        self.remarks += [
            Remark(file=self.table.name, line=line, column=column, value=value, reason=reason)
            for line, value in zip(values.index, values, strict=True)
        ]

    def number(self, column: str) -> pd.Series:
        return self._checked(column, self._numbers(column), "a number")

    def age(self, column: str) -> pd.Series:
        years = self._numbers(column)
        if years.median() > 1000:  # GDC gives age in days.
            years = years / MONTHS_PER["years"] / DAYS_PER_MONTH
        return self._checked(column, years.where(years.between(0, 120, "right")), "an age")

    def stage(self, column: str) -> pd.Series:
        stages = by_value(self.table.cells[column], vocabulary.parse_stage).astype(float)
        self.note(column, stages == 0, "Stage 0 and stage X are not analysed")
        return self._checked(column, stages, "a stage").where(stages > 0)

    def receptor(self, column: str, her2: bool) -> pd.Series:
        cells = self.table.cells[column]
        calls = {value: vocabulary.parse_receptor(value) for value in cells.unique()}
        if "-" in calls and not any(value.endswith("+") and len(value) < 2 for value in calls):
            calls["-"] = None  # With no plus beside it, a dash marks an empty cell.
        rest = [value for value in self.present(column) if calls[value] is None]
        numbers = {v: n for v in rest if not np.isnan(n := parse_number(v.lstrip("<>≥= ")))}
        seen = set(numbers.values())
        graded = any("+" in value for value in rest) or 3 in seen or seen == {0, 1, 2}
        if her2 and (graded or "score" in plain(column)):
            calls |= {value: vocabulary.parse_her2_score(value) for value in rest}
        elif seen and seen <= {0, 1}:
            calls |= {v: POSITIVE if n and "<" not in v else NEGATIVE for v, n in numbers.items()}
        elif seen and not her2 and (max(seen) > 12 or any("%" in v for v in (*rest, column))):
            # Positive from 1% of nuclei, as ASCO/CAP defines it.
            calls |= {
                v: POSITIVE if n > 1 or (n == 1 and "<" not in v) else NEGATIVE
                for v, n in numbers.items()
            }
        elif 0 < len(rest) <= _MAX_CHOICES and cells.isin(rest).mean() > 0.2:
            text = f"Which values of '{column}' mean positive?"
            positive = self.questions.ask_several(column, text, sorted(rest))
            calls |= {value: POSITIVE if value in positive else NEGATIVE for value in rest}
        return self._checked(column, cells.map(calls).astype(object), "a receptor status")

    def event(self, column: str, endpoint: str) -> pd.Series:
        cells = self.table.cells[column]
        events = {value: vocabulary.parse_event(value, endpoint) for value in self.present(column)}
        # Under "Censored" or "Alive", a 1 or a yes may well mean no event.
        inverted = re.search(r"cens|alive|free$|[0=] ?= ?(dead|event)", plain(column)) and any(
            re.fullmatch(r"[01]([.,]0+)?|y(es)?|no?|true|false", plain(value)) for value in events
        )
        if (inverted or None in events.values()) and 0 < len(events) <= _MAX_CHOICES:
            outcome = "death" if endpoint in ("os", "dss") else "progression or relapse"
            text = f"Which values of '{column}' mean {outcome}? The others count as censored."
            chosen = self.questions.ask_several(column, text, sorted(events))
            events = {value: int(value in chosen) for value in events}
        return self._checked(column, cells.map(events).astype(float), "a status")

    def months(self, column: str, unit: str | None = None) -> pd.Series:
        typed = by_value(
            self.table.cells[column], lambda v: (m := _TYPED_UNIT.search(v)) and unit_in_name(m[1])
        )
        numbers = self._numbers(column)
        unit = unit or unit_in_name(column)
        if unit is None and (numbers.notna() & typed.isna()).any():
            text = f"Is '{column}' in days, weeks, months or years? It runs to {numbers.max():g}."
            unit = self.questions.ask(column, text, list(MONTHS_PER))
        months = numbers * typed.map(MONTHS_PER).fillna(MONTHS_PER[unit or "months"])
        return self._checked(column, months.where(months.between(0, 1200)), "a follow-up time")

    def dates(self, columns: Sequence[str]) -> dict[str, pd.Series]:
        """Day numbers. One file has one date order, so any column may settle it for all."""
        values = [value for column in columns for value in self.present(column)]
        orders = sorted(date_orders(values))
        if not orders:
            raise UserError(
                f"{self.table.name} mixes day-first and month-first dates. Write "
                "them as 2021-03-31."
            )
        order = orders[0]
        if len(orders) > 1 and order_matters(values):
            example = next(value for value in values if order_matters([value]))
            text = f"Is the date {example} day-first or month-first?"
            order = cast(DateOrder, self.questions.ask("dates", text, orders))
        return {
            column: self._checked(
                column, self._each(column, lambda v: parse_date(v, order)), "a date"
            )
            for column in columns
        }

    def other(self, column: str) -> pd.Series:
        """Numbers if nearly all are; otherwise text, with one spelling for each value."""
        cells, present = self.table.cells[column], self.present(column)
        sample = present[:200]
        coded = any(re.fullmatch(r"0\d+|\d{16,}", value) for value in sample)
        if not coded and sum(np.isfinite(parse_number(v)) for v in sample) * 2 > len(sample):
            numbers = self._each(column, self._number_parser(column))
            if numbers.notna().sum() >= 0.9 * cells.isin(present).sum():
                return self._checked(column, numbers, "a number")
        spelling: dict[str, str] = {}
        for value in cells[cells.isin(present)].value_counts().index:
            spelling.setdefault(value.casefold(), value)
        return cells.map({value: spelling[value.casefold()] for value in present}).astype(object)

    def _numbers(self, column: str) -> pd.Series:
        parse = self._number_parser(column)
        return self._each(column, lambda value: parse(_TYPED_UNIT.sub("", value)))

    def _number_parser(self, column: str) -> Callable[[str], float]:
        values = self.present(column)
        grouped = [mark for mark in ",." if could_group_thousands(values, mark)]
        marks = (decimal_marks(values) or self._file_marks) if grouped else {"."}
        if len(marks) != 1:
            if grouped == ["."] and self.table.delimiter != ";":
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

    def _checked(self, column: str, values: pd.Series, what: str) -> pd.Series:
        """Records each value that was there but not understood."""
        cells = self.table.cells[column]
        unread = [value for value in cells[values.isna()].unique() if not is_missing(value)]
        if unread:
            self.note(column, values.isna() & cells.isin(unread), f"Not understood as {what}")
        return values
