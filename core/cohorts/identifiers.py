"""Columns that could name a patient: some are not stored, and more are hidden from an audience."""

import hashlib
import hmac
import re
from collections.abc import Iterable, Sequence

import pandas as pd

from erlens.core.cohorts.cohort import Cohort, Remark
from erlens.core.cohorts.fields import heading_words
from erlens.core.cohorts.selection import is_numeric, levels, typed
from erlens.core.cohorts.slide_names import listing_columns
from erlens.core.cohorts.values import has_date, has_digit, plain, share

_IDENTIFYING = re.compile(
    r"\b(id|ids|mrn|nhs|ssn|accession|barcode|initials|dob|birth|date|address|postcode|zip|phone"
    r"|e-?mail|slide|file|sample|notes?|comments?)\b|name\b"
    r"|\b(patient|case|hospital|record|lab|specimen) ?(no|nr|number|id)\b"
)
_PERSONAL = re.compile(
    r"\b((sur|fore|first|last|given|family|full|maiden|patient|pt|vor|nach) ?names?|initials|mrn"
    r"|ssn|address|post ?code|zip|(tele)?phone|e ?mail|(nhs|hospital|record) ?(no|nr|number))\b"
    r"|^(name|nom|prenom|nombre|apellidos?|nhs)$"
)
_DATED = re.compile(r"\b(date|datum|dob|dod|born)\b")
_PERSON = re.compile(r"[^\W\d_]{2,}([-'’ ,.]+[^\W\d_]+)*\.?")
_MOST_LEVELS = 12
Value = str | float


def private_columns(patients: pd.DataFrame, dates: Sequence[str]) -> list[str]:
    """Those of names, dates or free text. `dates` are known to be dates, however they look."""
    slides = listing_columns(patients)

    def is_private(column: str) -> bool:
        values, words = patients[column].dropna(), " ".join(heading_words(column))
        if column in dates or _PERSONAL.search(words):
            return True
        if is_numeric(values):
            # A spreadsheet's serial numbers, or such as 20210331.
            return bool(_DATED.search(words) and values.median() > 10_000)
        sample = [str(value) for value in values.unique()[:200]]
        own = values.nunique() > max(len(values) / 2, 5)
        if column == "patient":
            # A pseudonym may be all letters too, but is neither several words nor spelt as one.
            spelt = [v for v in sample if len(v) > 3 and (v.istitle() or " " in v or "," in v)]
            return sum(bool(_PERSON.fullmatch(value)) for value in spelt) > 0.8 * len(sample)
        if any(map(has_date, sample)) or _DATED.search(words) and share(has_digit, sample) > 0.5:
            return True
        return own and share(lambda v: _PERSON.fullmatch(v) or len(v.split()) > 3, sample) > 0.5

    return [column for column in patients if column not in slides and is_private(column)]


def without_columns(cohort: Cohort, columns: Sequence[str]) -> Cohort:
    """Also without what the remarks quote from them, or any date. Patients become numbers."""
    named = "patient" in columns

    def bare(remark: Remark) -> Remark:
        # A row that is left out is quoted by its patient.
        quotes = remark.column in columns or named and not remark.column or has_date(remark.value)
        return remark.model_copy(update={"value": ""}) if quotes else remark

    about = cohort.about.model_copy(
        update={
            "left_out": [bare(remark) for remark in cohort.about.left_out],
            "unused_values": [bare(remark) for remark in cohort.about.unused_values],
        }
    )
    patients = cohort.patients.drop(columns=list(columns))
    if named:
        patients.insert(0, "patient", _numbers(len(patients)))
    return Cohort(about, patients)


def is_numbered(cohort: Cohort) -> bool:
    """Such a number is only a row's place in its table."""
    return cohort.patients["patient"].tolist() == _numbers(len(cohort.patients))


def _numbers(count: int) -> list[str]:
    return [f"Patient {n}" for n in range(1, count + 1)]


def without_identifiers(cohort: Cohort) -> Cohort:
    """The patient column stays for joining; no view shows it but the list of patients."""
    kept = cohort.patients.drop(columns=[c for c in cohort.variables if _identifies(cohort, c)])
    about = {"source": "an imported table", "expression_notes": []}
    return Cohort(cohort.about.model_copy(update=about), kept)


def value_codes(cohort: Cohort, column: str, values: Iterable[Value]) -> dict[Value, str]:
    """Stand-ins for these values, if the column could name a patient.

    They are keyed by the whole column, so only someone who has it can work one back.
    """
    if not _identifies(cohort, column):
        return {}
    key = hashlib.sha256(repr(levels(cohort.patients[column])).encode()).digest()
    return {
        value: "~" + hmac.digest(key, typed(value).encode(), "sha256")[:6].hex() for value in values
    }


def _identifies(cohort: Cohort, column: str) -> bool:
    """By its heading, or because its values belong to single patients."""
    values = cohort.patients[column].dropna()
    words = plain(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)).replace("_", " ")
    if column in cohort.about.scores or column in ("er", "pr", "her2", "receptor_group"):
        return False
    if is_numeric(values):
        serial = values.is_unique and (values % 1 == 0).all() and values.min() >= 10_000
        return bool(serial or _IDENTIFYING.search(words))
    rare = values.nunique() > _MOST_LEVELS or values.is_unique
    return bool(rare or _IDENTIFYING.search(words))
