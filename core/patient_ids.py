"""Which patient a name, a barcode or a file stands for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

TCGA_BARCODE = re.compile(r"(TCGA[-._]\w{2}[-._]\w{4})(?:[-._](\d{2}))?", re.IGNORECASE)
_YEAR = r"(19|20)\d\d"
_MAGNIFICATION = re.compile(r"(?<![a-z\d])\d{1,3}x\b")
# What a scanner or an archive adds to a name, with all that follows: a date, or a UUID.
_STAMP = re.compile(
    r"[-_ .]+((19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d(?!\d{1,3}\b)|[\da-f]{8}-[\da-f]{4}-).*"
)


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


def spelling(text: str) -> str:
    """A patient's name for comparing, with its leading zeros."""
    return patient_name(text).casefold()


def patient_key(text: str) -> str:
    """What two files must share to mean one patient. Spreadsheets drop leading zeros."""
    return _without_zeros(spelling(text))


def _without_zeros(name: str) -> str:
    return (name.lstrip("0") or "0") if name.isdigit() else name


def patient_keys(names: Iterable[str]) -> list[str]:
    """Those of one table. Where it holds both 55 and 055, the zeros tell its patients apart."""
    exact = [spelling(name) for name in names]
    spellings = Counter(map(patient_key, set(exact)))
    return [key if spellings[key := patient_key(name)] == 1 else name for name in exact]


def patient_marks(name: str) -> list[str]:
    """The keys that a model may know a patient by, whichever of `patient_keys` its table gave."""
    return [spelling(name), patient_key(name)]


class Spellings:
    """Finds names among the `known`: as spelt, or without leading zeros where that is safe.

    It is safe if neither the known names nor the `sought` ones spell that number in two ways.
    """

    def __init__(self, known: Iterable[str], sought: Iterable[str] = ()) -> None:
        self._known: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(known):
            self._known[_without_zeros(name)].append(name)
        self._sought = Counter(map(_without_zeros, set(sought)))

    def alike(self, name: str) -> list[str]:
        return self._known.get(_without_zeros(name), [])

    def find(self, name: str) -> str | None:
        if name in (alike := self.alike(name)):
            return name
        return alike[0] if len(alike) == 1 and self._sought[_without_zeros(name)] < 2 else None


def name_starts(stem: str, cut: bool = False) -> list[str]:
    """What a slide's name could start with, longest first: p7_a2, then p7.

    A start that is only part of an identifier, as 24 is of 24-01057, is given only with `cut`.
    """
    name = stem.casefold()
    ends = [match.start() for match in re.finditer(r"(?<=[^-_ .])([-_ .]|$)", name)]
    return [name[:end] for end in reversed(ends) if cut or not _goes_on(name[:end], name[end:])]


def _goes_on(start: str, rest: str) -> bool:
    """Whether `rest` continues an identifier, rather than telling a patient's slides apart."""
    rest = _MAGNIFICATION.sub("x", _STAMP.sub("", rest))
    digits = "".join(re.findall(r"\d", start))
    if len(digits) >= 3 + start.isdigit() and not re.fullmatch(_YEAR, digits):
        # P001 and 1001 stand alone, except as the first part of a number such as 1001-0457.
        return bool(re.match(r"[-.]\d{3}", rest))
    # So short a start may be a year, a day or a site. No number may follow but a slide's count.
    count = r"[_ ]+0?\d" if start.isdigit() else r"(-0?\d|[-_ ]*[_ ]\d\d?)"
    next_number = digits and re.match(r"[-_ .]+\d", rest)
    is_count = re.match(rf"{count}(?![-_ .]*\d)", rest)
    return bool(re.search(r"\d{3}", rest) or (next_number and not is_count))


def is_primary_tumour(text: str) -> bool:
    """False only for a TCGA barcode of normal tissue or a metastasis."""
    barcode = TCGA_BARCODE.match(text)
    return not (barcode and barcode[2]) or barcode[2] == "01"
