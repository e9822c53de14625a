"""Which patient a name, a barcode or a file stands for."""

import re
from collections import Counter
from collections.abc import Container, Iterable

TCGA_BARCODE = re.compile(r"(TCGA[-._]\w{2}[-._]\w{4})(?:[-._](\d{2}))?", re.IGNORECASE)


def patient_name(text: str) -> str:
    """A TCGA sample or slide stands for its patient."""
    barcode = TCGA_BARCODE.match(text)
    return re.sub(r"[._]", "-", barcode[1]).upper() if barcode else text


def barcode_patient(file_name: str) -> str:
    """Empty without a TCGA barcode: other naming schemes are too varied to guess a patient from."""
    return patient_name(file_name) if TCGA_BARCODE.match(file_name) else ""


def source_site(text: str) -> str | None:
    """The hospital that a TCGA barcode came from."""
    barcode = TCGA_BARCODE.match(text)
    return barcode[1][5:7].upper() if barcode else None


def patient_key(text: str) -> str:
    """What two files must share to mean one patient. Spreadsheets drop leading zeros."""
    name = patient_name(text).casefold()
    return (name.lstrip("0") or "0") if name.isdigit() else name


def patient_keys(names: Iterable[str]) -> list[str]:
    """Those of one table. Where it holds both 55 and 055, the zeros tell its patients apart."""
    exact = [patient_name(name).casefold() for name in names]
    spellings = Counter(map(patient_key, set(exact)))
    return [key if spellings[key := patient_key(name)] == 1 else name for name in exact]


def possible_owners(stem: str) -> list[str]:
    """The patient keys that a slide's name could stand for, longest first: P7_A2, then P7."""
    ends = [match.start() for match in re.finditer(r"[-_ .]|$", stem)]
    return list(dict.fromkeys(patient_key(stem[:end]) for end in reversed(ends) if end))


def owner_of(stem: str, keys: Container[str]) -> str | None:
    return next((key for key in possible_owners(stem) if key in keys), None)


def is_primary_tumour(text: str) -> bool:
    """False only for a TCGA barcode of normal tissue or a metastasis."""
    barcode = TCGA_BARCODE.match(text)
    return not (barcode and barcode[2]) or barcode[2] == "01"
