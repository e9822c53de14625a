"""Each patient's time and status for an endpoint, from times, dates or a row for each visit."""

import datetime
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from erlens.core.cohorts.columns import MAX_MONTHS
from erlens.core.cohorts.fields import names_survival
from erlens.core.cohorts.questions import KEEP, LEAVE_OUT
from erlens.core.cohorts.rows import Rows
from erlens.core.cohorts.values import DAYS_PER_MONTH, by_value, has_digit, is_missing, parse_number
from erlens.core.cohorts.vocabulary import DEATH_ENDPOINTS, means_no_event
from erlens.core.patient_ids import TCGA_BARCODE

_CONTACT = ("last_contact_date", "last_contact_time")


class FollowUp:
    """Of one table's patients. A field that it lacks may come from another table."""

    def __init__(self, rows: Rows, others: Sequence[Rows] = ()) -> None:
        self.rows = rows
        self.patients = pd.Index(rows.keys.unique())
        self.tables = [*reversed(others), rows]
        self._months: dict[str, pd.Series] = {}
        # The fields that were read, which need not be kept as columns too.
        self.used: set[str] = set()

    @property
    def owners(self) -> Mapping[str, Rows]:
        return {field: rows for rows in self.tables for field in rows.matched}

    def column(self, field: str) -> str:
        return self.owners[field].matched[field]

    def fields_of(self, endpoint: str) -> list[str]:
        """Its time first, then its date, then its status."""
        fields = (f"{endpoint}_{part}" for part in ("time", "date", "event"))
        return [field for field in fields if field in self.owners]

    def lacking(self, endpoint: str) -> str | None:
        """A field without which the endpoint cannot be worked out."""
        own, status = self._own(endpoint), f"{endpoint}_event" in self.owners
        ends = self._ends(endpoint)
        if not own and not (ends and (endpoint in DEATH_ENDPOINTS or self._visits(endpoint))):
            return f"{endpoint}_time"
        if not status and not (own and self._only_of_events(own)):
            return f"{endpoint}_event"
        if not status and not ends:
            return f"last_contact_{(own or '').rpartition('_')[2]}"
        dated = all(field.endswith("_date") for field in ([own] if own else ends))
        return "start_date" if dated and "start_date" not in self.owners else None

    def outcome(self, endpoint: str) -> tuple[pd.Series, pd.Series]:
        """Months and event by patient, each as far as it is known."""
        field = f"{endpoint}_event"
        own = self._own(endpoint) or self._visits(endpoint)
        if field in self.owners:
            self.used.add(field)
            status = self.owners[field].reader.event(self.column(field), endpoint)
            event = self._by_patient(field, status, "max")
        else:
            assert own is not None
            field, status = own, self._implied(own, endpoint)
            # A sheet that lists only the patients who had the event says that the others did not.
            event = self._by_patient(own, status, "max", 0 if status.min() == 1 else np.nan)
        if own is None:
            return self._end(endpoint), event
        paired = status if self.owners[own] is self.owners[field] else None
        months = self._at_event(own, paired, event, endpoint)
        given = months.notna().groupby(event).mean()
        # A time that the censored patients have too is the whole of their follow-up.
        survival = names_survival(self.owners[own].reader.heading(self.column(own)))
        whole = given.get(1, 1) > 0.5 or survival
        if field != own and given.get(0, 1) > 0.5 and whole:
            return months, event
        if field != own and not survival:
            event = self._reconciled(field, own, months, event)
        end = self._end(endpoint)
        if endpoint not in DEATH_ENDPOINTS:
            months = months.mask(self._late(own, months.where(event == 1), end))
        return months.where(event == 1, end.fillna(months)), event

    def note(self, field: str, patients: pd.Series, reason: str) -> str:
        """Lists the patients' rows among the remarks, and names the first few lines."""
        rows = self.owners[field]
        theirs = rows.keys.isin(patients.index[patients]) & ~rows.keys.duplicated(keep="last")
        rows.reader.note(self.column(field), theirs, reason)
        return _lines(theirs)

    def _own(self, endpoint: str) -> str | None:
        return next((f for f in self.fields_of(endpoint) if not f.endswith("_event")), None)

    def _ends(self, endpoint: str) -> list[str]:
        """The fields that say how long a patient was followed. A death comes first."""
        fields = [*("os_date", "os_time") * (endpoint != "os"), *_CONTACT]
        return [field for field in fields if field in self.owners]

    def _end(self, endpoint: str) -> pd.Series:
        end = pd.Series(np.nan, self.patients)
        for field in self._ends(endpoint):
            if end.isna().any() and (field.endswith("_time") or "start_date" in self.owners):
                end = end.fillna(self._by_patient(field, self._row_months(field), "max"))
        return end

    def _visits(self, endpoint: str) -> str | None:
        """The field that dates each row, if a patient's rows are visits with their own status."""
        for field in (*_CONTACT, "os_time"):
            rows = self.owners.get(field)
            if rows and rows is self.owners.get(f"{endpoint}_event") and not rows.keys.is_unique:
                cells = rows.reader.table.cells[self.column(field)]
                if rows.by_patient(cells.mask(cells == ""), "nunique").gt(1).mean() > 0.1:
                    return field
        return None

    def _only_of_events(self, field: str) -> bool:
        reader, column = self.owners[field].reader, self.column(field)
        gaps = not by_value(reader.table.cells[column], has_digit).all()
        partial = gaps or field.endswith("_date") or reader.fills_with_zero(column)
        return partial and not names_survival(reader.heading(column))

    def _by_patient(
        self, field: str, values: pd.Series, how: str, absent: float = np.nan
    ) -> pd.Series:
        return self.owners[field].by_patient(values, how).reindex(self.patients, fill_value=absent)

    def _implied(self, field: str, endpoint: str) -> pd.Series:
        """With no status, an entry is an event. What is neither an entry nor a "no" is asked."""
        reader, column = self.owners[field].reader, self.column(field)
        cells = reader.table.cells[column]
        entered = self._row_months(field).notna()
        if field.endswith("_date"):
            entered |= self.owners[field].dates[field].notna()
        status = entered.astype(float)
        unclear = ~entered & ~by_value(cells, lambda value: means_no_event(value, endpoint))
        if unclear.any():
            text = (
                f"'{column}' has '{cells[unclear].iloc[0]}' or the like in {_lines(unclear)}. "
                "Did these patients have no event, or are they left out of this endpoint?"
            )
            if (
                reader.questions.ask(f"{column} unclear", text, [LEAVE_OUT, "no event"])
                == LEAVE_OUT
            ):
                reader.note(column, unclear, "Not known whether or when the event happened")
                status = status.mask(unclear)
        return status

    def _at_event(
        self, field: str, status: pd.Series | None, event: pd.Series, endpoint: str
    ) -> pd.Series:
        """Of several visits, the first with the event, or else the last."""
        months, rows = self._row_months(field), self.owners[field]
        last = self._by_patient(field, months, "max")
        if rows.keys.is_unique:
            return last
        first = self._by_patient(field, months, "min")
        if status is not None:
            first = self._by_patient(field, months.where(status == 1), "min").fillna(first)
            if endpoint in DEATH_ENDPOINTS:
                revived = self._by_patient(field, months.where(status == 0), "max") >= first
                self.note(field, revived & (event == 1), "Alive in a row that follows the death")
                first = first.mask(revived)
        changes = status is not None and rows.by_patient(status, "nunique").gt(1).any()
        if not changes and (first < last)[event == 1].any() and not self._only_of_events(field):
            text = (
                f"A patient's rows give one status and several '{self.column(field)}'. "
                "Which is the time of the event?"
            )
            options = ["first", "last"]
            if (
                endpoint in DEATH_ENDPOINTS
                or rows.reader.questions.ask("visits", text, options) == "last"
            ):
                return last
        return first.where(event == 1, last)

    def _reconciled(self, field: str, own: str, months: pd.Series, event: pd.Series) -> pd.Series:
        """Where only events have a date, a censored patient with one is a contradiction."""
        wrong = (event == 0) & months.notna()
        if not wrong.any():
            return event
        status, date = self.column(field), self.column(own)
        lines = self.note(field, wrong, f"No event, though '{date}' gives one")
        text = f"'{status}' says no event where '{date}' gives one, in {lines}. Which is right?"
        options = [LEAVE_OUT, "the status", "the date"]
        answer = self.owners[field].reader.questions.ask(f"{status} conflict", text, options)
        if answer == "the date":
            return months.notna().astype(float).where(event.notna())
        return event.mask(wrong) if answer == LEAVE_OUT else event

    def _late(self, field: str, months: pd.Series, end: pd.Series) -> pd.Series:
        """The events after the end of follow-up, unless the user keeps them."""
        late = months > end + 1e-6
        if late.any():
            lines = self.note(field, late, "After the death or the last contact")
            text = f"'{self.column(field)}' is after the death or the last contact in {lines}."
            questions = self.owners[field].reader.questions
            late &= questions.ask("late events", text, [LEAVE_OUT, KEEP]) == LEAVE_OUT
        return late

    def _row_months(self, field: str) -> pd.Series:
        """By line: months from the start."""
        if field not in self._months:
            self.used.add(field)
            rows, column = self.owners[field], self.column(field)
            if field.endswith("_date"):
                months, what = self._since_start[field], "a date"
                unread = rows.dates[field].isna()
            else:
                # The TCGA-CDR, and Xena after it, count days without saying so.
                in_days = column.endswith(".time") and TCGA_BARCODE.match(rows.names.iloc[0])
                months, what = rows.reader.months(column, "days" if in_days else None), "a time"
                unread = months.isna()
            unread &= by_value(rows.reader.table.cells[column], _is_entry)
            rows.reader.note(column, unread, f"Not understood as {what}")
            self._months[field] = months
        return self._months[field]

    @cached_property
    def _since_start(self) -> dict[str, pd.Series]:
        """All dates at once, so that one question covers those that cannot be."""
        self.used.add("start_date")
        start = self.owners["start_date"]
        starts, found, faults = start.by_patient(start.dates["start_date"], "min"), {}, []
        for field, rows in self.owners.items():
            if field.endswith("_date") and field not in ("start_date", "birth_date"):
                days = rows.dates[field]
                months = (days - rows.keys.map(starts)) / DAYS_PER_MONTH
                future = days > datetime.date.today().toordinal()
                for reason, wrong in {
                    "In the future": future,
                    f"Before '{self.column('start_date')}'": months < 0,
                    f"Over {MAX_MONTHS // 12} years of follow-up": (months > MAX_MONTHS) & ~future,
                }.items():
                    if wrong.any():
                        rows.reader.note(self.column(field), wrong, reason)
                        where = f"'{self.column(field)}' in {_lines(wrong)}"
                        faults.append(f"{where} ({reason[0].lower()}{reason[1:]})")
                        months = months.mask(wrong)
                found[field] = months
        if faults:
            text = f"Some dates cannot be: {'; '.join(faults)}. Correct them, or leave them out."
            self.rows.reader.questions.ask("impossible dates", text, [LEAVE_OUT])
        return found


def _is_entry(text: str) -> bool:
    return has_digit(text) and not is_missing(text) and parse_number(text) != 0


def _lines(rows: pd.Series) -> str:
    lines = rows.index[rows]
    more = f" and {len(lines) - 5:,} more" * (len(lines) > 5)
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:5]))}{more}"
