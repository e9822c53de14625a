"""A made-up cohort, written as people write theirs, with the true answer to each question."""

import datetime
import io
import random
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat

DAYS_PER = {"days": 1, "weeks": 7, "months": 365.25 / 12, "years": 365.25}
STAGES = {
    "IA": ("1c", "0"),
    "IIA": ("2", "0"),
    "IIB": ("2", "1a"),
    "IIIA": ("3", "2a"),
    "IIIC": ("1b", "3"),
}
STYLES = [
    str,
    str.upper,
    lambda text: text.lower().replace(" ", "_"),
    lambda text: text.lower().replace(" ", "."),
    lambda text: text.title().replace(" ", ""),
]


class Percent(float):
    """A workbook stores it as a fraction, with a format."""


def known_cohort(seed, n=80):
    rng = np.random.default_rng(seed)
    followed = rng.integers(200, 4000, n)
    relapsed = rng.random(n) < 0.35
    return pd.DataFrame(
        {
            "age": rng.integers(30, 88, n),
            "stage": rng.choice(list(STAGES), n),
            "er": rng.choice([0, 0, 5, 30, 60, 80, 90, 95, 100], n),
            "her2": rng.choice(4, n),
            "start": [
                datetime.date(2005, 1, 1) + datetime.timedelta(int(days))
                for days in rng.integers(0, 2000, n)
            ],
            "os_days": followed,
            "os_event": rng.random(n) < 0.3,
            "rfs_days": np.where(
                relapsed, (followed * rng.uniform(0.2, 0.9, n)).astype(int), followed
            ),
            "rfs_event": relapsed,
        }
    )


@dataclass
class Layout:
    truth: pd.DataFrame
    rng: random.Random
    baseline: dict = field(default_factory=dict)
    follow_up: dict = field(default_factory=dict)
    answers: dict = field(default_factory=dict)
    traits: list = field(default_factory=list)

    def __post_init__(self):
        self.style = self.rng.choice(STYLES)

    def pick(self, *options):
        self.traits.append(choice := self.rng.choice(options))
        return choice

    def add(self, part, values, *headings, field=None):
        heading = self.style(self.pick(*headings))
        part[heading] = list(values)
        if field:
            self.answers[f"{field} column"] = [heading]
        return heading

    def codes(self, heading, yes, no, word):
        self.answers |= {heading: [str(v) for v in yes], f"{heading} {word}": [str(v) for v in no]}

    def add_er(self):
        percent = self.truth["er"].tolist()
        binary = {
            "words": ("Positive", "Negative"),
            "signs": ("+", "-"),
            "flags": (1, 0),
            "1 and 2": (1, 2),
            "2 and 1": (2, 1),
            "registry": (10, 20),
        }
        scaled = {
            "percent": lambda p: p,
            "signed": lambda p: f"{p}%" if p else "<1%",
            "formatted": Percent,
            "ranges": lambda p: f"{max(p - 9, 1)}-{p}%" if p else "0",
            "fraction": lambda p: p / 100,
            "H-score": lambda p: 3 * p - (p > 0) * self.rng.randrange(10),
            "fmol/mg": lambda p: (
                10 + 7 * p + self.rng.randrange(40) if p else self.rng.randrange(9)
            ),
            "Allred": lambda p: 3 + p // 20 if p else self.rng.choice([0, 2]),
        }
        form = self.pick(*binary, *scaled)
        write = scaled.get(form) or (lambda p: binary[form][p == 0])
        values = [write(p) for p in percent]
        headings = "ER", "ER status", "Oestrogen receptor", "ER result", "ER core biopsy"
        heading = self.add(self.baseline, values, *headings, field="er")
        if form in ("fraction", "H-score", "fmol/mg"):
            self.answers[heading] = [form]
        else:
            pairs = list(zip(values, percent, strict=True))
            yes, no = ({v for v, p in pairs if (p > 0) == wanted} for wanted in (True, False))
            self.codes(heading, yes, no, "negative")

    def add_baseline(self):
        truth, part = self.truth, self.baseline
        self.add(part, truth["age"], "Age", "Age at diagnosis", "Age when seen", field="age")
        self.add_er()
        write = self.pick("{}+".format, str, lambda score: "+" * score or "0")
        self.add(part, map(write, truth["her2"]), "HER2", "HER2 IHC", "Her2 score")
        t, n = zip(*truth["stage"].map(STAGES), strict=True)
        form = self.pick("stage", "two columns", "bare columns", "one column")
        if form == "stage":
            self.add(part, self.pick("", "Stage ", "p") + truth["stage"], "Stage", "AJCC stage")
        elif form == "one column":
            self.add(part, map("pT{} pN{}".format, t, n), "Stage", "TNM", "Pathological stage")
        else:
            self.add(part, (f"T{v}" if form == "two columns" else v for v in t), "pT", "T stage")
            self.add(part, (f"N{v}" if form == "two columns" else v for v in n), "pN", "N stage")
        if self.pick(False, True):
            part["Surname"] = [
                f"Example{'abcdefghij'[i % 10]}{'klmnopqrst'[i // 10]}" for i in truth.index
            ]
            part["Date of biopsy"] = self.dates(-20)
        if self.pick(False, True):
            part["Chemotherapy"] = [self.rng.choice([0, 1]) for _ in truth.index]

    def dates(self, days):
        after = days if isinstance(days, pd.Series) else [days] * len(self.truth)
        return [
            s + datetime.timedelta(int(d)) for s, d in zip(self.truth["start"], after, strict=True)
        ]

    def add_time(self, days, given, *headings, field, filler=""):
        """A heading with no place for the unit leaves it out."""
        unit = self.pick(*DAYS_PER)
        values = [
            round(d / DAYS_PER[unit], 4) if g else filler for d, g in zip(days, given, strict=True)
        ]
        heading = self.add(self.follow_up, values, *(h.format(unit) for h in headings), field=field)
        self.answers[heading] = [unit]

    def add_status(self, endpoint, words, *headings):
        yes, no = self.pick(
            words, (1, 0), ("Yes", "No"), ("Yes", ""), (2, 1), (1, 2), ("TRUE", "FALSE")
        )
        if "Censored" in headings and self.pick(False, False, False, "inverted"):
            yes, no, headings = 0, 1, ["Censored"]
        values = [yes if event else no for event in self.truth[f"{endpoint}_event"]]
        headings = [h for h in headings if h != "Censored"] or headings
        heading = self.add(self.follow_up, values, *headings, field=f"{endpoint}_event")
        self.codes(heading, [yes], [no], "censored")
        self.answers |= {f"{heading} empty": ["no event"], "outcome": ["os"]}

    def add_follow_up(self):
        truth, part, everyone = self.truth, self.follow_up, [True] * len(self.truth)
        form = self.pick("times", "times to events", "dates")
        filler = self.pick("", "", "NA", "none", "NP", "-", "0")
        if form == "times":
            names = "OS {}", "Overall survival ({})", "Follow-up {}", "OS time", "Survival time"
            self.add_time(truth["os_days"], everyone, *names, field="os_time")
            names = "RFS {}", "RFS", "Relapse-free survival time", "{} to relapse"
            self.add_time(truth["rfs_days"], everyone, *names, field="rfs_time")
        elif form == "times to events":
            for endpoint, event in (("os", "death"), ("rfs", "recurrence")):
                days, given = truth[f"{endpoint}_days"], truth[f"{endpoint}_event"]
                names = f"{{}} to {event}", f"Time to {event}"
                self.add_time(days, given, *names, field=f"{endpoint}_time", filler=filler)
            given = everyone if self.pick(False, "contact for all") else ~truth["os_event"]
            names = "{} to last follow up", "Last contact {}"
            self.add_time(truth["os_days"], given, *names, field="last_contact_time")
            if self.pick(False, "nearly empty"):
                part[self.style("Days to last known alive")] = [truth["os_days"][0]] + [""] * (
                    len(truth) - 1
                )
        else:
            names = "Date of diagnosis", "Surgery date", "Date of primary treatment"
            self.add(self.baseline, self.dates(0), *names, field="start_date")
            names = "Date of last contact", "Last seen", "Follow-up date"
            self.add(part, self.dates(truth["os_days"]), *names, field="last_contact_date")
            for endpoint, event in (("os", "death"), ("rfs", "relapse")):
                pairs = zip(
                    self.dates(truth[f"{endpoint}_days"]), truth[f"{endpoint}_event"], strict=True
                )
                values = [date if given else filler for date, given in pairs]
                self.add(
                    part, values, f"Date of {event}", f"{event} date", field=f"{endpoint}_date"
                )
        if form == "times" or self.pick(False, "statuses"):
            names = "Vital status", "Status", "Dead", "OS event", "os ind", "Censored"
            self.add_status("os", ("Dead", "Alive"), *names)
            self.add_status(
                "rfs", ("Recurred", "No recurrence"), "Relapse", "RFS status", "rfs ind"
            )

    def visits(self, name, ids):
        """The baseline once or in every row, then a row for each visit."""
        repeated, rows = self.pick("baseline once", "baseline repeated") == "baseline repeated", []
        names = [self.style(text) for text in ("Follow-up days", "Vital status", "Relapse")]
        for at, patient in self.truth.iterrows():
            baseline = {heading: values[at] for heading, values in self.baseline.items()}
            rows += [{name: ids[at]} | baseline] * (not repeated)
            days = {patient.rfs_days, patient.os_days, *range(700, patient.os_days, 700)}
            for day in sorted(days):
                dead = "Dead" if patient.os_event and day == patient.os_days else "Alive"
                relapse = int(patient.rfs_event and day >= patient.rfs_days)
                visit = dict(zip(names, (day, dead, relapse), strict=True))
                rows.append({name: ids[at]} | (baseline if repeated else {}) | visit)
        return pd.DataFrame(rows, dtype=object).where(lambda table: table.notna(), "")

    def write(self):
        """The file's name and content."""
        self.add_baseline()
        ids = list(map(self.pick("{}", "P{:03}", "24-{:05}").format, self.truth.index + 1))
        name = self.style(
            self.pick("Patient ID", "record id", "Study No", "ID", "Subject", "Pseudonym")
        )
        self.answers |= {"patient": [name], "dates": ["day-first"]}
        shape = self.pick("text", "text", "workbook", "sheets", "visits", "GEO", "SPSS", "Stata")
        if shape == "visits":
            return "visits.csv", self.text(self.visits(name, ids))
        self.add_follow_up()
        if shape == "sheets":
            name = "Patient ID"
            parts = {"Clinical": self.baseline, "Outcomes": self.follow_up}
            sheets = {t: pd.DataFrame({name: ids} | p, dtype=object) for t, p in parts.items()}
            sheets["Outcomes"] = sheets["Outcomes"].iloc[::-1]
            return "sheets.xlsx", self.workbook(sheets)
        columns = list((self.baseline | self.follow_up).items())
        self.rng.shuffle(columns)
        table = pd.DataFrame({name: ids} | dict(columns), dtype=object)
        if shape == "workbook":
            return "table.xlsx", self.workbook({"Audit": table})
        if shape == "GEO":
            return "series_matrix.txt", self.series_matrix(table)
        return ("table.csv", self.text(table)) if shape == "text" else self.package(table, shape)

    def texts(self, table, decimal="."):
        dates = self.pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y")

        def text(value):
            if isinstance(value, datetime.date):
                return value.strftime(dates)
            return f"{value:g}%" if isinstance(value, Percent) else str(value).replace(".", decimal)

        return table.map(text)

    def text(self, table):
        separator, decimal = self.pick((",", "."), (";", ","), ("\t", "."))
        self.answers["decimal"] = ["comma" if decimal == "," else "point"]
        title = self.pick("", "Breast audit\n\n")
        return (title + self.texts(table, decimal).to_csv(sep=separator, index=False)).encode()

    def series_matrix(self, table):
        texts = self.texts(table)
        lines = [["!Series_title", "Made up"], ["!Sample_geo_accession", *texts.iloc[:, 0]]]
        # As in GEO, a sample's later characteristics move up where it lacks one.
        own = [
            [f"{h}: {v}" for h, v in row.items() if v] for _, row in texts.iloc[:, 1:].iterrows()
        ]
        lines += [
            ["!Sample_characteristics_ch1", *row] for row in pd.DataFrame(own).fillna("").T.values
        ]
        return "".join("\t".join(line) + "\n" for line in lines).encode()

    def workbook(self, sheets):
        book = openpyxl.Workbook()
        book.active.append(["Ask the data manager before you change this."])
        for title, table in sheets.items():
            sheet = book.create_sheet(title)
            for row in [table.columns, *table.to_numpy()]:
                sheet.append([v / 100 if isinstance(v, Percent) else v for v in row])
                for cell, value in zip(sheet[sheet.max_row], row, strict=True):
                    if isinstance(value, Percent):
                        cell.number_format = "0%"
        book.save(packed := io.BytesIO())
        return packed.getvalue()

    def package(self, table, shape):
        """The headings become labels, as the variables' names allow no spaces."""
        names = [f"v{at}" for at in range(table.shape[1])]
        for name, heading in zip(names, table, strict=True):
            for about, given in list(self.answers.items()):
                if about == heading or about.removeprefix(heading) in (
                    " empty",
                    " negative",
                    " censored",
                ):
                    self.answers[name + about.removeprefix(heading)] = given
                elif given == [heading]:
                    self.answers[about] = [name]
        typed = self.texts(table).set_axis(names, axis=1)
        for name in names:
            numbers = pd.to_numeric(typed[name], errors="coerce")
            if (numbers.notna() | (typed[name] == "")).all():
                typed[name] = numbers
        write, file = {
            "SPSS": (pyreadstat.write_sav, "a.sav"),
            "Stata": (pyreadstat.write_dta, "a.dta"),
        }[shape]
        with tempfile.TemporaryDirectory() as folder:
            write(typed, str(Path(folder, file)), column_labels=list(table))
            return file, Path(folder, file).read_bytes()
