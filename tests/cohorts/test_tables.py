import datetime
import gzip
import io
import tarfile
import unicodedata

import openpyxl
import pandas as pd
import pytest

from erlens.core.cohorts import limits
from erlens.core.cohorts.csv_files import to_csv
from erlens.core.cohorts.tables import read_files, read_table
from erlens.models.errors import UserError
from tests.cohorts.support import imported

CLEAN = """patient,age,stage,os_months,os_status,site
A1,61.5,IIA,12.25,Dead,Zürich
A2,48,I,30,Alive,Besançon
A3,70,III,7.5,Dead,Zürich
"""
HEADER, BODY = CLEAN.split("\n", 1)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    packed = io.BytesIO()
    book.save(packed)
    return packed.getvalue()


ROWS = [HEADER.split(","), *pd.read_csv(io.StringIO(CLEAN)).to_numpy().tolist()]
SAVED_AS = {
    "semicolons and decimal commas": EUROPEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": f"Breast audit, 2020\nExported:,1 May\n\n{CLEAN}",
    "padded title": f"Breast audit;;;;;\n;;;;;\n{EUROPEAN};;;;;\n",
    "separator hint": f"sep=;\n{EUROPEAN}",
    "comment rows": f"#{HEADER.upper()}\n#S,N,S,N,S,S\n#1,1,1,1,1,1\n{CLEAN}",
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("A3", f"{HEADER}\nA3"),
    "footer": f"{CLEAN}Total,179.5,,,2,\nPrinted on 1 May\n",
    "other headings": f"Patient ID,AGE,Tumour Stage,OS (months),Vital status,site\n{BODY}",
    "other case": CLEAN.replace("Dead", "DEAD").replace("IIA", "iia"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "full-width digits": CLEAN.replace("12.25", "１２．２５"),
    "accents as two characters": unicodedata.normalize("NFD", CLEAN),
    "full stops": CLEAN.replace("Dead", "Dead.").replace("IIA", "IIA."),
    "gzip": gzip.compress(CLEAN.encode()),
    "workbook": workbook(Notes=[["Read me"]], Data=[["Breast audit"], [], *ROWS]),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_cohort(form):
    assert imported(SAVED_AS[form]).patients.to_dict("list") == {
        "patient": ["A1", "A2", "A3"],
        "age": [61.5, 48, 70],
        "stage": [2, 1, 3],
        "os_months": [12.25, 30, 7.5],
        "os_event": [1, 0, 1],
        "stage_group": ["IIA", "I", "III"],
        "site": ["Zürich", "Besançon", "Zürich"],
    }


def test_the_tcga_cdr_workbook():
    rows = [
        [
            "",
            "bcr_patient_barcode",
            "type",
            "age_at_initial_pathologic_diagnosis",
            "ajcc_pathologic_tumor_stage",
            "clinical_stage",
            "vital_status",
            "last_contact_days_to",
            "death_days_to",
            "OS",
            "OS.time",
            "DFI",
            "DFI.time",
            "PFI",
            "PFI.time",
        ],
        [
            1,
            "TCGA-ZZ-0001",
            "BRCA",
            58,
            "Stage IIB",
            "[Not Applicable]",
            "Dead",
            "#N/A",
            1461,
            1,
            1461,
            "#N/A",
            "#N/A",
            1,
            487,
        ],
        [
            2,
            "TCGA-ZZ-0002",
            "BRCA",
            44,
            "[Discrepancy]",
            "[Not Applicable]",
            "Alive",
            974,
            "#N/A",
            0,
            974,
            0,
            974,
            0,
            974,
        ],
    ]
    cohort = imported(workbook(**{"TCGA-CDR": rows, "Notes": [["About"]]}))
    assert cohort.endpoints == ["os", "pfs", "dfs"]
    assert cohort.patients["os_months"].tolist() == pytest.approx([48, 32])
    assert cohort.patients["pfs_months"].tolist() == pytest.approx([16, 32])


def test_workbook_dates_need_no_question():
    day = datetime.datetime
    rows = [
        ["id", "Date of diagnosis", "Last seen", "Dead"],
        [7, day(2020, 1, 2), day(2024, 1, 2), True],
    ]
    assert imported(workbook(A=rows)).patients.iloc[0].tolist() == ["7", pytest.approx(48), 1]


def test_a_study_archive_gives_its_clinical_tables():
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name in ("study/data_clinical_patient.txt", "study/data_mutations.txt"):
            member = tarfile.TarInfo(name)
            member.size = len(CLEAN.encode())
            archive.addfile(member, io.BytesIO(CLEAN.encode()))
    (table,) = read_files([("study.tar.gz", packed.getvalue(), "")])
    assert (table.name, len(table.cells)) == ("data_clinical_patient.txt", 3)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (HEADER.encode(), "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81\x8d", "not a table"),
        (b"PK\x03\x04broken", "cannot be opened as a workbook"),
        (gzip.compress(CLEAN.encode())[:-20], "not a whole gzip"),
        (
            CLEAN.replace("Besançon", "Besançon, France").encode(),
            "line 3: 7 values under 6 headings",
        ),
        (CLEAN.replace(",Zürich", ',"Zürich', 1).encode(), "line 2: a quotation mark"),
    ],
)
def test_bad_files_are_explained(content, words):
    with pytest.raises(UserError, match=words):
        read_table("a.csv", content)


def test_expansion_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(UserError, match="holds over"):
        read_table("a.gz", gzip.compress(CLEAN.encode() * 100))


def test_a_cell_may_span_lines():
    assert read_table("a", b'id,note,age\n1,"first,\nsecond",50\n2,x,60\n').cells[
        "note"
    ].to_dict() == {2: "first,\nsecond", 4: "x"}


def test_an_export_imports_again_and_runs_no_formula():
    cohort = imported(CLEAN)
    pd.testing.assert_frame_equal(imported(to_csv(cohort.patients)).patients, cohort.patients)
    assert to_csv(pd.DataFrame({"=a": ["=1+1"], "b": [-1]})).decode("utf-8-sig").split() == [
        "'=a,b",
        "'=1+1,-1",
    ]
