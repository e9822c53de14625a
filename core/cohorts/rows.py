"""A table's rows: which of them hold data, and whose each is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from erlens.core.cohorts.cohort import Remark
from erlens.core.cohorts.columns import MAX_CHOICES, ColumnReader, is_many
from erlens.core.cohorts.fields import Hint, heading_words, hint_in, legend_in, match_columns
from erlens.core.cohorts.matching import match_fields
from erlens.core.cohorts.questions import LEAVE_OUT, NONE, Answers
from erlens.core.cohorts.slide_names import has_slide_ending, slide_columns
from erlens.core.cohorts.tables import Table
from erlens.core.cohorts.values import by_value, has_date, has_digit, is_missing, share
from erlens.core.patient_ids import TCGA_BARCODE, patient_key

_SUMMARY_ROW = r"((grand |sub)?totals?|sum|mean|median|average|count):?"
# From this rank on, a heading such as "ID" may number the rows or the samples, not the patients.
_VAGUE_RANK = hint_in("id").rank  # type: ignore[union-attr]


@dataclass
class Rows:
    reader: ColumnReader
    matched: dict[str, str]
    # By line: the patient as written, and what tables must share to mean one patient.
    names: pd.Series
    keys: pd.Series
    left_out: list[Remark]
    # The keys that stand for several patients here, whom only leading zeros tell apart.
    spelt_apart: set[str]

    @cached_property
    def dates(self) -> dict[str, pd.Series]:
        """Day numbers, by field."""
        columns = {field: c for field, c in self.matched.items() if field.endswith("_date")}
        days = self.reader.dates(list(columns.values()))
        return {field: days[column] for field, column in columns.items()}

    def match(self, field: str, column: str) -> None:
        self.matched[field] = column
        vars(self).pop("dates", None)

    def by_patient(self, values: pd.Series, how: str) -> pd.Series:
        return values.groupby(self._codes[0], sort=True).agg(how).set_axis(self._codes[1])

    @cached_property
    def _codes(self) -> tuple[pd.Series, pd.Index]:
        codes, patients = pd.factorize(self.keys)
        return pd.Series(codes, self.keys.index), pd.Index(patients)


def read_rows(
    table: Table, corrections: Mapping[str, str], answers: Answers, keep_empty: bool = False
) -> Rows:
    """`corrections` gives a field's column, or "" for none. An empty row names only its patient."""
    reader = ColumnReader(table, answers)
    left_out: list[Remark] = []

    def drop(rows: pd.Series, reason: str, shown: str) -> None:
        """Before values are read, as such rows would make their columns look differently coded."""
        cells = reader.table.cells
        if rows.any() and not rows.all():
            left_out.extend(
                Remark(file=table.name, line=line, value=value, reason=reason)
                for line, value in cells.loc[rows, shown].items()
            )
            reader.revise(cells[~rows])

    first = table.cells.columns[0]
    legends = table.cells.head(2).map(lambda cell: cell * (len(legend_in(cell)) > 1))
    reader.table = replace(table, labels={**table.labels, **legends.sum()[legends.any()]})
    drop(legends.any(axis=1).reindex(table.cells.index, fill_value=False), "A legend", first)
    drop(reader.table.cells[first].str.fullmatch(_SUMMARY_ROW, case=False), "A summary row", first)
    column = corrections["patient"] if "patient" in corrections else _patient_column(reader)
    if column:
        _complete_names(reader, column)
        drop(by_value(reader.table.cells[column], is_missing), "No patient identifier", column)
        others = reader.table.cells.drop(columns=column)
        drop((others == "").all(axis=1) & (not keep_empty), "No data in the row", column)
    cells = reader.table.cells
    names = cells[column] if column else "Row " + cells.index.to_series().astype(str)
    keys = names.map(patient_key)
    apart = _spelt_apart(reader, names, keys)
    matched = match_fields(reader, {**corrections, "patient": column})
    return Rows(reader, matched, names, keys, left_out, apart)


def keep_apart(tables: Sequence[Rows]) -> None:
    """Where one table has both a patient 55 and a patient 055, the zeros count in all of them."""
    apart = set().union(*(rows.spelt_apart for rows in tables))
    for rows in tables if apart else ():
        rows.keys = rows.names.where(rows.keys.isin(apart), rows.keys)


def _spelt_apart(reader: ColumnReader, names: pd.Series, keys: pd.Series) -> set[str]:
    numbered = names[names.str.isdigit()].drop_duplicates()
    alike = numbered[keys[numbered.index].duplicated(keep=False)]
    if alike.empty:
        return set()
    one, other, *_ = alike[keys[alike.index] == keys[alike.index[0]]]
    text = f"Are {one} and {other} the same patient, or different ones?"
    answer = reader.questions.ask("identifiers", text, ["different", "same"])
    return set(keys[alike.index]) if answer == "different" else set()


def _complete_names(reader: ColumnReader, column: str) -> None:
    cells = reader.table.cells
    names = cells[column]
    # A column of numbers with a gap is saved as 1.0, 2.0 and so on.
    if names.str.fullmatch(r"(\d+[.,]0)?").all():
        names = names.str[:-2]
    # A sheet of visits or slides often names the patient only once, in a merged cell.
    unnamed = names == ""
    if is_many(unnamed.sum(), len(cells)):
        text = f"{unnamed.sum():,} rows have no '{column}'. Whose are they?"
        if reader.questions.ask("unnamed rows", text, ["patient above", LEAVE_OUT]) != LEAVE_OUT:
            names = names.mask(unnamed).ffill().fillna("")
    reader.revise(cells.assign(**{column: names}))


def _patient_column(reader: ColumnReader) -> str:
    """Empty if each row is a nameless patient. Rows that may share a patient are asked about."""
    cells = reader.table.cells
    files = [column for column in cells if share(has_slide_ending, cells[column].head(20)) > 0.5]
    slides = list(dict.fromkeys(slide_columns(cells) + files))
    counts = {
        column: cells[column].isin(reader.present(column)).sum()
        for column in cells
        if _rank(reader, column) is not None and column not in files
    }
    named = sorted(
        (column for column, count in counts.items() if 2 * count >= max(counts.values())),
        key=lambda column: _rank(reader, column) or 0,
    )
    if named and (_rank(reader, named[0]) or 0) < _VAGUE_RANK:
        return named[0]
    if TCGA_BARCODE.match(cells.iloc[0, 0]):
        return (
            named[0] if named and TCGA_BARCODE.match(cells[named[0]].iloc[0]) else cells.columns[0]
        )
    options = [c for c in cells if c not in named + slides and _could_identify(reader, c)]
    grouping = [column for column in options if _groups_rows(reader, column)]
    if named and not (grouping and cells[named[0]].is_unique):
        return named[0]
    coded = [c for c in options if cells[c].is_unique and _are_codes(reader.present(c))]
    copies = cells.nunique().max() > MAX_CHOICES and is_many(cells.duplicated().sum(), len(cells))
    if not (grouping or slides or coded or copies and len(cells.columns) > 3):
        return ""
    unnamed = [] if slides or named else [NONE]
    offered = [*grouping, *named, *coded, *(options if slides else ())][:MAX_CHOICES]
    text = "Which column tells the patients apart? Rows that share its value are one patient."
    answer = reader.questions.ask("patient", text, [*dict.fromkeys(offered + slides), *unnamed])
    return "" if answer == NONE else answer


def _rank(reader: ColumnReader, column: str) -> int | None:
    """Of a column whose heading says patient and whose values could be patients'."""
    hints = [hint_in(column), hint_in(reader.table.labels.get(column, ""))]
    hint = next((h for h in hints if h and h.subject == "patient"), Hint("", 0))
    if not hint.subject or not (values := reader.present(column)):
        return None
    # "Study ID" may name the study, and "Case" may be a yes or a no.
    shared = hint.rank > 1 and len(values) <= 2 and len(reader.table.cells) > 5 * len(values)
    return None if shared else hint.rank


def _could_identify(reader: ColumnReader, column: str) -> bool:
    cells, hint = reader.table.cells[column], hint_in(column)
    if hint and hint.sure:
        return False
    values = reader.present(column)
    measured = share(lambda v: has_date(v) or re.fullmatch(r"-?\d*[.,]\d+(e.*)?", v), values[:50])
    return not measured and len(values) >= min(max(4, len(cells) / 50), len(cells))


def _are_codes(values: Sequence[str]) -> bool:
    """Such as P017, which are neither numbers nor words."""
    return share(lambda v: has_digit(v) and re.search("[a-zA-Z]", v), values[:50]) > 0.9


def _groups_rows(reader: ColumnReader, column: str) -> bool:
    """Whether a column's repeats look like one patient's visits or slides."""
    cells, values = reader.table.cells, reader.present(column)
    own = cells.loc[cells[column].isin(values), column]
    if not is_many(own.duplicated().sum(), len(own)) or len(own) > 30 * len(values):
        return False
    if len(values) > MAX_CHOICES:
        in_runs = (own != own.shift()).sum() == len(values)
        numbered = {"id", "no", "nr", "number", "code", "name"} & set(heading_words(column))
        if in_runs or _are_codes(values) or numbered and len(own) < 8 * len(values):
            return True
    # A patient's age or date of diagnosis is the same in all of their rows.
    headed = match_columns(cells)
    for constant in (headed[subject] for subject in ("age", "birth", "start") if subject in headed):
        given = cells.loc[own.index, constant][lambda texts: texts != ""]
        differing = given.groupby(own).nunique().gt(1)
        if given.nunique() > 3 and differing.mean() < 0.1 and len(differing) > 3:
            return True
    return False
