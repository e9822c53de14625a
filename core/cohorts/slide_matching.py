"""Which patient each slide belongs to, and why. One rule serves cases, cohorts and training."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import PurePath, PureWindowsPath
from unicodedata import normalize

import pandas as pd

from erlens.core.cohorts.slide_names import file_stem, has_slide_ending, listed_slides
from erlens.core.patient_ids import (
    Spellings,
    barcode_patient,
    is_primary_tumour,
    name_starts,
    spelling,
)
from erlens.models.errors import UserError


class Why(Enum):
    GROUPED = "Grouped on the Cases page"
    LISTED = "Listed in the table"
    BARCODE = "TCGA barcode"
    NAME = "Its name starts with the patient"
    # The rest leave a slide without a patient.
    UNKNOWN = "The table does not list it, and its name starts with no patient"
    CUT = "Its name starts with {}, but as part of a longer number"
    ZEROS = "Only leading zeros tell it from another slide or patient ({})"
    OTHER_SLIDES = "The table lists other slides for {}"
    TWICE = "The table lists it for {}"
    CONTRADICTED = "The table lists it for {}, but it is grouped under {}"
    STRANGER = "It is grouped under {}, who is not in the table"
    NAMESAKE = "Two different slides have this name: group the right one under {}"
    NOT_PRIMARY = "By its barcode it is not the primary tumour"
    LEFT_OUT = "The rows of {} were left out of the table"


@dataclass(frozen=True)
class Match:
    slide: PurePath
    # As the table spells it. Empty for a slide that was not matched.
    patient: str
    why: Why
    # The patients that `why` speaks of.
    named: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()

    @property
    def reason(self) -> str:
        return self.why.value.format(*self.named)

    def remarking(self, *remarks: str) -> "Match":
        return replace(self, remarks=remarks)

    def refused(self, why: Why, *named: str) -> "Match":
        return replace(self, patient="", why=why, named=named)


def match_slides(
    slides: Sequence[PurePath], rows: pd.DataFrame, grouped: Sequence[str] = ()
) -> list[Match]:
    """`rows` has a "patient" column and any that list slides. `grouped` has a name, or "", each.

    What a person said comes first: a grouping, or the table's list. A file's name speaks only for
    a patient whose slides the table does not list.
    """
    given = list(grouped) or [""] * len(slides)
    table = _Table(rows, slides, given)
    matches = [table.match(slide, name) for slide, name in zip(slides, given, strict=True)]
    # Every study has a 7.svs, so only a barcode or a grouping tells that two of them are alike.
    counts = Counter(
        (m.slide.name, m.patient)
        for m in matches
        if m.patient and not barcode_patient(m.slide.name)
    )
    return [
        m.refused(Why.NAMESAKE, m.patient)
        if m.why is not Why.GROUPED and counts[m.slide.name, m.patient] > 1
        else m
        for m in matches
    ]


def of_primary_tumours(matches: Sequence[Match]) -> list[Match]:
    return [
        m.refused(Why.NOT_PRIMARY) if m.patient and not is_primary_tumour(m.slide.name) else m
        for m in matches
    ]


def require_one_patient(matches: Sequence[Match], table: str) -> None:
    if twice := [match for match in matches if match.why is Why.TWICE]:
        more = f", and {len(twice) - 1:,} more slides likewise" * (len(twice) > 1)
        raise UserError(
            f"{table} lists {twice[0].slide.name} for {twice[0].named[0]}{more}. "
            "A slide has one patient: correct the table."
        )


def require_no_copies(files: Iterable[tuple[str, str, str]]) -> None:
    """Each is a file's fingerprint, its name and its patient."""
    first: dict[str, tuple[str, str]] = {}
    for content, name, patient in files:
        other, theirs = first.setdefault(content, (name, patient))
        if theirs != patient:
            raise UserError(
                f"{other} of {theirs} and {name} of {patient} are copies of one file. "
                "Remove the wrong one."
            )


class _Table:
    def __init__(
        self, rows: pd.DataFrame, slides: Sequence[PurePath], grouped: Sequence[str]
    ) -> None:
        # The first spelling of each patient stands for the others.
        self.names = {_folded(name): name for name in rows["patient"][::-1]}
        self.listings: dict[str, list[tuple[PureWindowsPath, str]]] = defaultdict(list)
        for patient, file in listed_slides(rows):
            self.listings[file_stem(file.name)].append((file, self.names[_folded(patient)]))
        self.with_slides = {patient for own in self.listings.values() for _, patient in own}
        stems = [file_stem(slide.name) for slide in slides]
        self.files = Spellings(self.listings, stems)
        starts = [
            start
            for stem, name in zip(stems, grouped, strict=True)
            for start in ([_folded(name)] if name else name_starts(stem))
        ]
        self.patients = Spellings(self.names, starts)

    def match(self, slide: PurePath, grouped: str) -> Match:
        named, listed = self._by_name(slide), self._by_list(slide)
        if listed is None and named.why is Why.OTHER_SLIDES:
            listed = self._by_listed_start(slide, named.named)
        elif listed is None and not named.patient:
            listed = self._by_listed_start(slide, self.with_slides)
        if not grouped:
            return listed or named
        own = self.names.get(self.patients.find(_folded(grouped)) or "")
        if listed and listed.patient and own not in (None, listed.patient):
            return listed.refused(Why.CONTRADICTED, listed.patient, grouped)
        if own:
            return Match(slide, own, Why.GROUPED)
        # A case may go by a hospital number, and the same patient in a study by another.
        return listed or named.refused(Why.STRANGER, grouped)

    def _by_list(self, slide: PurePath) -> Match | None:
        stem = file_stem(slide.name)
        if found := self.files.find(stem):
            return self._listed(slide, self.listings[found])
        alike = self.files.alike(stem)
        return Match(slide, "", Why.ZEROS, (", ".join(alike),)) if alike else None

    def _by_listed_start(self, slide: PurePath, among: Collection[str]) -> Match | None:
        """A table may give a slide's own number, to which its file's name adds a stain."""
        for start in name_starts(file_stem(slide.name)):
            listings = [
                (file, patient)
                for file, patient in self.listings.get(start, ())
                if patient in among and not has_slide_ending(file.name)
            ]
            if listings:
                return self._listed(slide, listings)
        return None

    def _listed(self, slide: PurePath, listings: Sequence[tuple[PureWindowsPath, str]]) -> Match:
        """Where patients share a file's name, the folders that the table gives tell them apart."""
        folder = slide.parent.name.casefold()
        here = [p for file, p in listings if folder and file.parent.name.casefold() == folder]
        owners = list(dict.fromkeys(here or [patient for _, patient in listings]))
        if len(owners) > 1:
            return Match(slide, "", Why.TWICE, (" and ".join(owners[:3]),))
        return Match(slide, owners[0], Why.LISTED)

    def _by_name(self, slide: PurePath) -> Match:
        stem = file_stem(slide.name)
        barcode = barcode_patient(stem)
        starts = [spelling(barcode)] if barcode else name_starts(stem)
        for start in starts:
            if found := self.patients.find(start):
                patient = self.names[found]
                if patient in self.with_slides:
                    return Match(slide, "", Why.OTHER_SLIDES, (patient,))
                return Match(slide, patient, Why.BARCODE if barcode else Why.NAME)
        for start in name_starts(stem, cut=True):
            if alike := [self.names[key] for key in self.patients.alike(start)]:
                why = Why.ZEROS if start in starts else Why.CUT
                return Match(slide, "", why, (", ".join(alike),))
        return Match(slide, "", Why.UNKNOWN)


def _folded(name: str) -> str:
    return spelling(normalize("NFC", name))


def match_rows(matches: Sequence[Match]) -> list[dict[str, str]]:
    """Those without a patient come first, as they need a look."""
    ordered = sorted(matches, key=lambda m: (bool(m.patient), m.slide.name.casefold()))
    return [
        {"slide": m.slide.name, "patient": m.patient, "why": ". ".join([m.reason, *m.remarks])}
        for m in ordered
    ]


def match_table(matches: Sequence[Match]) -> pd.DataFrame:
    return pd.DataFrame(match_rows(matches), columns=["slide", "patient", "why"])


def match_summary(matches: Sequence[Match]) -> list[str]:
    """A line for each kind of evidence and each reason, with an example."""
    lines = []
    for why in Why:
        if own := [match for match in matches if match.why is why]:
            first = own[0]
            outcome, to = (
                ("Matched", f" to {first.patient}") if first.patient else ("Not matched", "")
            )
            which = f"{len(own):,}, such as " * (len(own) > 1)
            lines.append(f"{outcome}: {which}{first.slide.name}{to}. {first.reason}.")
    return lines


def match_lines(matches: Sequence[Match]) -> list[str]:
    rows = match_rows(matches)
    return [f"{row['slide']} -> {row['patient'] or 'no patient'}. {row['why']}." for row in rows]
