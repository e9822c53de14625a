"""Which column holds which field. A heading suggests the subject, and the values decide."""

import re
import string
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from erlens.core.cohorts import vocabulary
from erlens.core.cohorts.columns import ColumnReader
from erlens.core.cohorts.fields import FIELD_TITLES, UNNAMED, heading_words, hint_in, unit_in_name
from erlens.core.cohorts.questions import NONE
from erlens.core.cohorts.staging import category, stage_in
from erlens.core.cohorts.values import has_date, has_digit, parse_number, share
from erlens.core.cohorts.vocabulary import ENDPOINTS

_RECEPTORS = ("er", "pr", "her2", "her2_ish")
_SAMPLE = 200
_UNIT_LETTERS = f" .{string.ascii_letters}"
# What a column of one kind is, where that is not simply its subject's time, event or date.
_READ_AS = {
    "follow_up_date": "last_contact_date",
    "follow_up_time": f"{UNNAMED}_time",
    "follow_up_event": f"{UNNAMED}_event",
    "last_contact_event": f"{UNNAMED}_event",
}


class _Candidate(NamedTuple):
    column: str
    sure: bool
    filled: int
    # Lower is better: words before codes, then the better name, then the plainer heading.
    order: tuple[bool, int, int]


def match_fields(reader: ColumnReader, settled: Mapping[str, str]) -> dict[str, str]:
    """The column for each field that has one. `settled` gives a field's column, or "" for none."""
    found: dict[str, list[_Candidate]] = defaultdict(list)
    for column in reader.table.cells.columns.difference(list(settled.values()), sort=False):
        hints = [hint_in(column), hint_in(reader.table.labels.get(column, ""))]
        hint = min(filter(None, hints), key=lambda hint: not hint.sure, default=None)
        if hint and (field := _field(reader, column, hint.subject, hint.sure)):
            values = reader.present(column)
            coded = field.endswith(("_event", *_RECEPTORS)) and share(_is_word, values) <= 0.5
            order = (coded, hint.rank, len("".join(heading_words(column))))
            filled = reader.table.cells[column].isin(values).sum()
            found[field].append(_Candidate(column, hint.sure, filled, order))
    matched = dict(settled)
    for field in FIELD_TITLES:
        if field not in matched and found[field] and not _has_better(field, found):
            matched[field] = _best(reader, field, found[field])
    times, events = (
        [candidate.column for candidate in _fullest(found[f"{UNNAMED}_{kind}"])]
        for kind in ("time", "event")
    )
    _place_unnamed(reader, matched, times, events)
    return {field: matched[field] for field in FIELD_TITLES if matched.get(field)}


def kind_of(reader: ColumnReader, column: str) -> str | None:
    """Whether a column of follow-up holds a "date", a "time" or an "event"."""
    values, heading = reader.present(column)[:_SAMPLE], reader.heading(column)
    key, unit = "".join(heading_words(heading)), unit_in_name(heading)
    dated = bool(re.search("date|datum|^do[bd]$", key)) and not unit
    timed = bool(unit or re.search("time|duration", key))
    with_digits = [value for value in values if has_digit(value) and not _is_word(value)]
    numbers = {n for v in with_digits if np.isfinite(n := parse_number(v.rstrip(_UNIT_LETTERS)))}
    if not values:
        return None
    if share(has_date, with_digits) > 0.5:
        return "date"
    if not with_digits:
        # A column of dates that holds nothing but "none" is still one of dates.
        if (dated or timed) and all(vocabulary.parse_event(v, "pfs") != 1 for v in values):
            return "date" if dated else "time"
        return "event"
    if dated and share(lambda v: re.fullmatch(r"\d{5}(\.\d+)?|\d{8}", v), with_digits) > 0.5:
        return "date"
    if not numbers or unit == "years" and min(numbers) > 1900:
        return None
    codes = len(numbers) <= 6 and all(n % 1 == 0 and (n < 10 or n in (99, 999)) for n in numbers)
    return "event" if numbers == {0, 1} or codes and not timed else "time"


def ask_column(reader: ColumnReader, field: str, options: Sequence[str], why: str = "") -> str:
    """Empty if the user says that none of them is it."""
    title = FIELD_TITLES.get(field) or {"time": "The time", "event": "The status"}[field]
    text = f"{why}Which column gives this: {title}?"
    answer = reader.questions.ask(f"{field} column", text, [*options, NONE])
    return "" if answer == NONE else answer


def _field(reader: ColumnReader, column: str, subject: str, sure: bool) -> str | None:
    """None if the values are not of the kind that the heading suggests."""
    values = [reader.decoder(column)(value) for value in reader.present(column)[:_SAMPLE]]
    if subject == "patient" or not values:
        return None
    if subject in _RECEPTORS:
        understood = share(lambda v: _is_word(v) or re.fullmatch(r"[<>]?[\d.,+-]+%?", v), values)
        return subject if sure or understood > 0.5 else None
    if subject in ("age", "eeres", "emt"):
        numbers = [parse_number(value.rstrip(_UNIT_LETTERS)) for value in values]
        flag = subject == "age" and not any(number > 12 for number in numbers)
        return subject if np.isfinite(numbers).mean() >= 0.5 and not flag else None
    if subject == "stage" and share(stage_in, values) >= 0.3:
        return subject
    if subject in ("stage", "t", "n", "m"):
        letter = subject.replace("stage", "t")
        # Bare 0 and 1 under "N" may only say whether any node is involved.
        flag = letter != "m" and set(values) <= {"0", "1"}
        fits = share(lambda v: category(letter, v), values) > 0.8 and sure and not flag
        return f"{letter}_category" if fits else None
    field = f"{subject}_{kind_of(reader, column)}"
    field = _READ_AS.get(field, field)
    if not sure and field.endswith("_event"):
        return (
            field if all(vocabulary.parse_event(v, subject) is not None for v in values) else None
        )
    return field


def _is_word(value: str) -> bool:
    known = vocabulary.parse_receptor(value) or vocabulary.parse_event(value, "pfs") is not None
    return bool(known) and not re.fullmatch(r"[\d.,]+", value)


def _has_better(field: str, found: Mapping[str, Sequence[_Candidate]]) -> bool:
    """A column that only mentions an endpoint is not asked about if another plainly times it."""
    endpoint, _, kind = field.partition("_")
    other = {"time": "date", "date": "time"}.get(kind)
    doubtful = not any(candidate.sure for candidate in found[field])
    return doubtful and any(candidate.sure for candidate in found.get(f"{endpoint}_{other}", ()))


def _fullest(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    most = max((candidate.filled for candidate in candidates), default=0)
    return sorted((c for c in candidates if 2 * c.filled >= most), key=lambda c: c.order)


def _best(reader: ColumnReader, field: str, candidates: Sequence[_Candidate]) -> str:
    ranked = _fullest([c for c in candidates if c.sure] or candidates)
    first, cells = ranked[0], reader.table.cells
    rivals = [
        c.column
        for c in ranked[1:]
        if (c.order == first.order or not first.sure)
        and not cells[c.column].equals(cells[first.column])
    ]
    if first.sure and not rivals:
        return first.column
    return ask_column(reader, field, [first.column, *rivals])


def _place_unnamed(
    reader: ColumnReader, matched: dict[str, str], times: Sequence[str], events: Sequence[str]
) -> None:
    """Gives columns that are called only "time" and "status" to their endpoint."""

    def has(*fields: str) -> bool:
        return any(matched.get(field) for field in fields)

    def one(kind: str, columns: Sequence[str]) -> str:
        return ask_column(reader, kind, columns) if len(columns) > 1 else "".join(columns)

    free = [endpoint for endpoint in ENDPOINTS if f"{endpoint}_event" not in matched]
    timed = [endpoint for endpoint in free if has(f"{endpoint}_time")]
    dated = [endpoint for endpoint in free if has(f"{endpoint}_date")]
    untimed = [e for e in ENDPOINTS if has(f"{e}_event") and not has(f"{e}_time", f"{e}_date")]
    contact = has("last_contact_date", "last_contact_time")
    # Where every time has its status, a further "Status" is about something else.
    open_end = timed or dated or (times or contact) and "os" in free
    deaths = [event for event in events if "os" in free and _counts_deaths(reader, event)]
    if event := one("event", events if open_end else deaths):
        if event in deaths:
            endpoint = "os"
        elif len(timed) == 1 and not dated and not times and not contact:
            endpoint = timed[0]
        else:
            text = f"Which outcome does '{event}' record?"
            endpoint = reader.questions.ask("outcome", text, [*free, NONE])
        if endpoint != NONE:
            matched[f"{endpoint}_event"] = event
            if not has(f"{endpoint}_time", f"{endpoint}_date"):
                untimed.append(endpoint)
    untimed = [endpoint for endpoint in untimed if f"{endpoint}_time" not in matched]
    if not (untimed or dated or timed or contact or any(has(f"{e}_event") for e in ENDPOINTS)):
        return
    if not untimed and (contact or len(times) > 1) or not (time := one("time", times)):
        return
    if "os" in untimed:
        matched["os_time"] = time
    elif len(untimed) == 1 and (
        matched[f"{untimed[0]}_event"] == event or _ends_at_event(reader, matched, time, untimed[0])
    ):
        matched[f"{untimed[0]}_time"] = time
    else:
        matched.setdefault("last_contact_time", time)


def _ends_at_event(reader: ColumnReader, matched: dict[str, str], time: str, endpoint: str) -> bool:
    """Follow-up outlasts a relapse, so it is the relapse's time only if the user says so."""
    text = f"Does '{time}' end at the event in '{matched[f'{endpoint}_event']}'?"
    taken = any(question.about == "outcome" for question in reader.questions)
    return (
        reader.questions.ask(f"{time} ends" if taken else "outcome", text, ["yes", "no"]) == "yes"
    )


def _counts_deaths(reader: ColumnReader, column: str) -> bool:
    values = [reader.decoder(column)(value) for value in reader.present(column)]
    relapse = any(
        vocabulary.parse_event(v, "rfs") == 1 and vocabulary.parse_event(v, "os") is None
        for v in values
    )
    return any(map(vocabulary.names_death, values)) and not relapse
