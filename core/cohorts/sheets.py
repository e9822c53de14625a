"""Which of a workbook's sheets are read."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from erlens.core.cohorts.rows import Rows


def used_sheets(tables: Sequence[Rows]) -> list[Rows]:
    """Other tables pass as they are."""
    files = groupby(tables, lambda rows: rows.reader.table.file or rows.reader.table.name)
    return [rows for _, sheets in files for rows in _used(list(sheets))]


def _used(sheets: list[Rows]) -> list[Rows]:
    """Sheets that say different things of the same patients are joined. Others are asked about."""
    first = max(sheets, key=lambda rows: ("patient" in rows.matched, len(rows.matched) > 1))
    used = [first] + [
        rows
        for rows in sheets
        if rows is not first and ("patient" in rows.matched or len(rows.matched) > 1)
    ]
    fields = Counter(field for rows in used for field in rows.matched if field != "patient")
    same_patients = all(
        "patient" in rows.matched and rows.keys.isin(first.keys).mean() > 0.5 for rows in used
    )
    if len(used) > 1 and not (same_patients and set(fields.values()) <= {1}):
        text = "Several sheets hold patients. Which are to be read?"
        titles = [rows.reader.table.sheet for rows in used]
        chosen = first.reader.questions.ask_several("sheets", text, titles)
        used = [rows for rows in used if rows.reader.table.sheet in chosen]
        if used[0] is not first:
            used[0].reader.questions.insert(0, first.reader.questions[-1])
    read = [rows.reader.table.sheet for rows in used]
    if others := [title for title in first.reader.table.sheets if title not in read]:
        used[0].reader.notes.append(f"Sheets not read: {', '.join(others)}.")
    if len(read) > 1:
        used[0].reader.notes.append(f"Sheets joined on the patient: {', '.join(read)}.")
    return used
