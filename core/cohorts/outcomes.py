"""Which endpoints the tables give, each checked as a statistician would before using it."""

from collections.abc import Sequence

import pandas as pd

from erlens.core.cohorts.columns import MAX_CHOICES, is_many
from erlens.core.cohorts.fields import FIELD_TITLES, hint_in
from erlens.core.cohorts.follow_up import FollowUp
from erlens.core.cohorts.matching import ask_column, kind_of
from erlens.core.cohorts.questions import KEEP, LEAVE_OUT
from erlens.core.cohorts.rows import Rows
from erlens.core.cohorts.vocabulary import ENDPOINTS

Outcomes = dict[str, pd.Series]


def read_outcomes(tables: Sequence[Rows]) -> list[tuple[Outcomes, set[str]]]:
    """For each table: months and events by patient, and the fields that they were read from.

    An endpoint that no table gives alone is put together in the one with the most patients.
    """
    alone = [FollowUp(rows) for rows in tables]
    named = [rows for rows in tables if "patient" in rows.matched] or tables[:1]
    host = max(named, key=lambda rows: rows.keys.nunique())
    shared = FollowUp(host, [rows for rows in named if rows is not host])
    outcomes: dict[int, Outcomes] = {id(rows): {} for rows in tables}
    for endpoint in ENDPOINTS:
        ready = [f for f in alone if f.fields_of(endpoint) and not f.lacking(endpoint)]
        if not ready and shared.fields_of(endpoint) and _completed(shared, endpoint):
            ready = [shared]
        for follow_up in ready:
            found = outcomes[id(follow_up.rows)]
            found |= _checked(follow_up, endpoint, found.get("os_months"))
    return [
        (
            outcomes[id(own.rows)],
            own.used | {f for f in shared.used if shared.owners[f] is own.rows},
        )
        for own in alone
    ]


def _completed(follow_up: FollowUp, endpoint: str) -> bool:
    """Asks for what the endpoint lacks, if a column that has no field could be it."""
    given = follow_up.fields_of(endpoint)[0]
    reader, column = follow_up.owners[given].reader, follow_up.column(given)
    while field := follow_up.lacking(endpoint):
        kinds = {field.rpartition("_")[2]}
        if field == f"{endpoint}_time" and "start_date" in follow_up.owners:
            kinds.add("date")
        # A relapse with no time is often just a label, but a death is recorded to be analysed.
        wanted = endpoint == "os" or not given.endswith("_event")
        options = {
            spare: table
            for table in follow_up.tables
            for spare in _spare(table, follow_up)
            if wanted
            and kind_of(table.reader, spare) in kinds
            and (kinds != {"event"} or 1 < len(table.reader.present(spare)) <= 5)
        }
        why = f"'{column}' alone gives no {ENDPOINTS[endpoint].lower()}. "
        chosen = ask_column(reader, field, list(options)[:MAX_CHOICES], why) if options else ""
        if not chosen or not reader.questions.answered(f"{field} column"):
            reader.notes.append(f"{why}It needs a column for: {FIELD_TITLES[field]}.")
            return False
        table = options[chosen]
        dated = field == f"{endpoint}_time" and kind_of(table.reader, chosen) == "date"
        table.match(f"{endpoint}_date" if dated else field, chosen)
    return True


def _spare(rows: Rows, follow_up: FollowUp) -> list[str]:
    """The columns that nothing uses, unless their heading says that they are something else."""
    idle = {f"{endpoint}_event" for endpoint in ENDPOINTS if follow_up.lacking(endpoint)}
    taken = [column for field, column in rows.matched.items() if field not in idle]
    clinical = {"patient", "age", "stage", "t", "n", "m", "er", "pr", "her2", "her2_ish", "birth"}
    return [
        column
        for column in rows.reader.table.cells.columns.difference(taken, sort=False)
        if not ((hint := hint_in(column)) and hint.sure and hint.subject in clinical)
    ]


def _checked(follow_up: FollowUp, endpoint: str, lived: pd.Series | None) -> Outcomes:
    """Empty if the user leaves the endpoint out."""
    months, event = follow_up.outcome(endpoint)
    title, known = ENDPOINTS[endpoint], months.notna() & event.notna()
    status = follow_up.fields_of(endpoint)[-1]
    follow_up.note(status, event.notna() & ~known, f"No time for {title.lower()}")
    if status.endswith("_event"):
        follow_up.note(status, months.notna() & ~known, f"No status for {title.lower()}")
    if doubt := _doubt(months, event, lived):
        options = [KEEP] * int(known.any()) + [LEAVE_OUT]
        text = f"{title}, from '{follow_up.column(status)}': {doubt} What is to be done with it?"
        questions = follow_up.owners[status].reader.questions
        # What is still unanswered may well be the cause.
        if all(q.answer for q in questions) and (
            questions.ask(f"{endpoint} endpoint", text, options) == LEAVE_OUT
        ):
            return {}
    return {f"{endpoint}_months": months.where(known), f"{endpoint}_event": event.where(known)}


def _doubt(months: pd.Series, event: pd.Series, lived: pd.Series | None) -> str:
    known = months.notna() & event.notna()
    if not known.any():
        return "no patient has both a time and a status."
    for who, lacks, group, bias in (
        ("censored patients", "time", event == 0, "too low"),
        ("patients with an event", "time", event == 1, "too high"),
        ("patients who were followed", "status", months.notna(), "biased"),
    ):
        lost = int((group & ~known).sum())
        if is_many(lost, group.sum()) or 2 * lost > group.sum():
            return (
                f"{lost:,} of {group.sum():,} {who} have no {lacks}, so the curve may be {bias}. "
                "A column may be missing or wrongly matched."
            )
    if is_many(zeros := int((months[known] == 0).sum()), known.sum()):
        return f"{zeros:,} of {known.sum():,} patients have a time of 0."
    if known.sum() >= 10 and event[known].mean() > 0.98:
        return f"{event[known].sum():,.0f} of {known.sum():,} patients had the event."
    if lived is not None and is_many(longer := int((months > lived + 1).sum()), known.sum()):
        return f"it outlasts overall survival in {longer:,} patients. Check the units."
    return ""
