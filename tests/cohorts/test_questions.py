"""What a statistician would stop at is asked, and the answer gives the right values."""

import datetime

import pytest

from erlens.core.cohorts.importing import draft_cohort
from erlens.core.cohorts.staging import stage_in
from erlens.models.errors import UserError
from tests.cohorts.support import asked, column, imported, parts
from tests.cohorts.test_tables import workbook

POS, NEG = "positive", "negative"


def table(header, row, count=30):
    """`row` writes the cells of patient i, of whom every third has the event."""
    return f"id,sex,{header}\n" + "".join(f"p{i},F,{row(i, i % 3 == 0)}\n" for i in range(count))


def answered(content, **answers):
    given = {about.replace("_", " "): [answer] for about, answer in answers.items()}
    return imported(content, answers=given)


@pytest.mark.parametrize(
    ("header", "row", "words"),
    [
        (
            "days_to_death,vital_status",
            lambda i, e: f"{400 + i},Dead" if e else ",Alive",
            "20 of 20 censored",
        ),
        (
            "os_months,os_status",
            lambda i, e: ",1" if e and i > 10 else f"{20 + i},{e:d}",
            "6 of 10 patients with an event",
        ),
        (
            "os_months,os_status",
            lambda i, e: f"{20 + i},{'' if i > 20 else int(e)}",
            "have no status",
        ),
        ("os_months,os_status", lambda i, e: f"{20 + i},1", "30 of 30 patients had the event"),
        (
            "os_months,os_status",
            lambda i, e: f"{20 + i}," if i % 2 else f",{e:d}",
            "no patient has both",
        ),
        (
            "os_months,os_status,rfs_months,rfs_status",
            lambda i, e: f"{9 + i},{e:d},{300 + i},{e:d}",
            "outlasts",
        ),
    ],
)
def test_an_endpoint_that_makes_no_sense(header, row, words):
    content = table(header, row)
    with pytest.raises(UserError, match=words):
        imported(content)
    (about,) = asked(content)
    assert about.split()[0] not in imported(content, answers={about: ["leave out"]}).endpoints


def test_a_column_of_0_and_1_is_no_time():
    content = table("OS time,OS status", lambda i, e: f"{e:d},{20 + i}")
    patients = answered(content, OS_status="months").patients
    assert patients[["os_months", "os_event"]].to_numpy().tolist()[:2] == [[20, 1], [21, 0]]


def test_a_unit_that_cannot_be_is_asked():
    content = table("os_months,os_status", lambda i, e: f"{487 * (1 + i % 8)},{e:d}")
    assert asked(content) == ["os_months"]
    assert imported(content, answers={"os_months": ["days"]}).patients["os_months"][0] == 16


def test_a_run_of_nines_is_no_time():
    content = table("os_days,os_status", lambda i, e: f"{9999 if i < 2 else 400 + i},{e:d}")
    assert imported(content).patients["os_months"].isna().sum() == 2


@pytest.mark.parametrize(
    ("answer", "events", "known"),
    [("leave out", 8, 28), ("the status", 8, 30), ("the date", 10, 30)],
)
def test_a_status_that_contradicts_its_dates(answer, events, known):
    content = table(
        "Diagnosis date,Date of death,Last seen,Dead",
        lambda i, e: f"2010-01-13,{'2012-01-13' * e},2012-01-13,{'yes' if e and i > 3 else 'no'}",
    )
    assert asked(content) == ["Dead conflict"]
    event = answered(content, Dead_conflict=answer).patients["os_event"]
    assert (event.sum(), event.count()) == (events, known)


def test_a_time_without_a_status_asks_for_one():
    content = table("os_months,tot", lambda i, e: f"{20 + i},{e:d}")
    assert asked(content) == ["os_event column"]
    assert imported(content, answers={"os_event column": ["tot"]}).patients["os_event"].sum() == 10
    (note,) = draft_cohort("c", parts(content, answers={"os_event column": ["none"]})).notes
    assert "'os_months' alone gives no overall survival" in note


def test_survival_as_1_may_mean_alive():
    content = table("overall_survival_months,overall_survival", lambda i, e: f"{20 + i},{1 - e}")
    assert imported(content, answers={"overall_survival": ["0"]}).patients["os_event"].sum() == 10


def test_a_code_for_unknown_is_not_censored():
    content = table("os_months,os_status", lambda i, e: f"{20 + i},{9 if i == 1 else 2 - e}")
    given = {"os_status": ["1"]}
    assert asked(content, answers=given) == ["os_status censored"]
    event = imported(content, answers=given | {"os_status censored": ["2"]}).patients["os_event"]
    assert (event.sum(), event.count()) == (10, 29)


def test_a_legend_is_followed():
    content = table(
        'os_months,"Status (0=dead, 1=alive)",ER (1=neg; 2=pos)',
        lambda i, e: f"{20 + i},{1 - e},{1 + e}",
    )
    patients = imported(content).patients
    assert patients.loc[:1, ["os_event", "er"]].to_numpy().tolist() == [[1, POS], [0, NEG]]


def test_dates_that_a_spreadsheet_swapped_are_refused():
    days = [datetime.date(2015, 1 + i % 12, 1 + i % 11) for i in range(20)] + ["25/03/2015"]
    rows = [[i, day, datetime.date(2020, 1, 20), "dead"] for i, day in enumerate(days)]
    with pytest.raises(UserError, match="swapped day and month"):
        imported(workbook(A=[["id", "Diagnosis date", "Last seen", "Status"], *rows]))


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ER", ["91-100%", "<1%", "1-10%", "<10%", "Pos 90%"], [POS, NEG, POS, None, POS]),
        ("ER", ["8/8", "2/8", "3/8"], [POS, NEG, POS]),
        ("ER Allred", ["8", "2", "0"], [POS, NEG, NEG]),
        ("ER (fmol/mg)", ["250", "9", "10"], [POS, NEG, POS]),
        ("ER", ["90", "0", "999"], [POS, NEG, None]),
        ("ER", ["+++", "+", "-"], [POS, POS, NEG]),
        ("HER2", ["+++", "+", "++", "-"], [POS, NEG, "equivocal", NEG]),
        ("HER2", ["2+ (FISH neg)", "2+ amplified", "2+ awaited"], [NEG, POS, "equivocal"]),
    ],
)
def test_receptors(name, values, expected):
    assert column(name, *values) == expected


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ER", "0.9 0 0.05"),
        ("ER", "0 1 99"),
        ("ER", "250 9 10.5"),
        ("ER", "6.1 12.3"),
        ("HER2", "1 2 3"),
    ],
)
def test_receptors_that_are_not_percentages(name, values):
    assert asked(table(name, lambda i, e: values.split()[i % len(values.split())])) == [name]


@pytest.mark.parametrize(
    ("text", "stage"),
    [
        ("ypT1c ypN1mi", (1, "B", "yp")),
        ("pT2N1mi(sn)M0", (2, "B", "p")),
        ("cT4d cN1", (3, "B", "c")),
        ("T3 N0 (i+) MX", (2, "B", "")),
        ("pT1b(m), pN3a", (3, "C", "p")),
        ("T2 N1 M1", (4, "", "")),
        ("ypT0 ypN0", (0, "", "yp")),
        ("pTis pN0", (0, "", "p")),
        ("pT2 pNx", (0, "", "p")),
        ("yp IIIA", (3, "A", "yp")),
        ("pT2", None),
    ],
)
def test_anatomic_stage(text, stage):
    assert stage_in(text) == stage


def test_the_stage_keeps_its_letter_and_prefix():
    patients = imported("id,Clinical stage\na,IIA\nb,ypIIIC\n").patients
    assert patients[["stage", "stage_group", "stage_prefix"]].to_numpy().tolist() == [
        [2, "IIA", "c"],
        [3, "IIIC", "yp"],
    ]


def visits(patient):
    rows = [
        f"{patient(i, v)},{40 + i},{12 * v + i},{int(v == 3 and i < 5)}\n"
        for i in range(15)
        for v in (1, 2, 3)
    ]
    return "".join(rows)


@pytest.mark.parametrize(
    ("header", "patient", "about", "answer"),
    [
        ("Pseudonym", lambda i, v: i, "patient", "Pseudonym"),
        ("ID,Kennung", lambda i, v: f"{3 * i + v},{i}", "patient", "Kennung"),
        ("Patient", lambda i, v: f"p{i}" * (v == 1), "unnamed rows", "patient above"),
    ],
)
def test_visits_of_unclear_patients(header, patient, about, answer):
    content = f"{header},age,os_months,os_status\n{visits(patient)}"
    assert about in asked(content)
    patients = imported(content, answers={about: [answer]}).patients
    assert patients["os_months"].tolist() == list(range(36, 51))
    assert patients["os_event"].sum() == 5


def test_rows_that_mostly_disagree():
    content = "id,age,er\n" + "".join(f"{i // 2},{40 + i},pos\n" for i in range(20))
    assert asked(content) == ["repeats"]
    assert answered(content, repeats="first row").patients["age"].tolist() == list(range(40, 60, 2))


def test_55_and_055():
    ages, markers = (
        "id,age\n55,50\n055,60\n7,70\n",
        "id,er,os_months,os_status\n055,pos,9,1\n007,neg,5,0\n",
    )
    assert asked(ages) == ["identifiers"]
    cohort = imported(ages, markers, answers={"identifiers": ["different"]})
    assert cohort.patients[["er", "age"]].to_numpy().tolist() == [[POS, 60], [NEG, 70]]
    assert answered(ages, identifiers="same").patients["patient"].tolist() == ["7"]


def test_sheets_of_other_patients_are_asked_about():
    first, second = ([["id", "age"], [i, 50], [i + 1, 60]] for i in (1, 3))
    content = workbook(**{"2019": first, "2020": second, "Notes": [["Read me"]]})
    assert asked(content) == ["sheets"]
    assert len(imported(content, answers={"sheets": ["2019", "2020"]}).patients) == 4
    draft = draft_cohort("c", parts(content, answers={"sheets": ["2020"]}))
    assert draft.cohort.patients["patient"].tolist() == ["3", "4"]
    assert draft.notes == ["Sheets not read: 2019, Notes."]


def test_a_sheet_that_lists_only_relapses():
    patients = [[i, "2016-01-02", "2020-01-02"] for i in range(3)]
    content = workbook(
        Patients=[["id", "Date of surgery", "Last seen"], *patients],
        Relapses=[["id", "Date of relapse"], [1, "2019-01-01"], [1, "2017-05-03"]],
    )
    found = imported(content).patients
    assert found["rfs_months"].tolist() == pytest.approx([48, 16, 48])
    assert found["rfs_event"].tolist() == [0, 1, 0]


def test_patients_known_by_name_are_numbered():
    content = "Patient,age,Seen,Unit\nExample One,50,3 May 2020,Leeds\nExample Two,,,\n"
    cohort = imported(content)
    assert cohort.patients.to_dict("list") == {
        "patient": ["Patient 1"],
        "age": [50],
        "Unit": ["Leeds"],
    }
    assert "Example" not in cohort.about.model_dump_json()
    kept = imported(content, keep=["Patient", "seen"]).patients
    assert kept.loc[0, ["patient", "Seen"]].tolist() == ["Example One", "3 May 2020"]


@pytest.mark.parametrize("content", [b"$FL2" + bytes(200), b"<stata_dta><header>"])
def test_a_damaged_statistics_file_is_explained(content):
    with pytest.raises(UserError, match="cannot be read"):
        imported(content)


@pytest.mark.parametrize(
    ("header", "row", "answers"),
    [
        ("Vital status,os_months", lambda i, e: f"{1 - e},48", {"Vital status": ["0"]}),
        ("Dead (Y/N),os_months", lambda i, e: f"{'NY'[e]},48", {}),
        ("DFS months,Recurrence", lambda i, e: f"48,{e:d}", {"dfs_event column": ["Recurrence"]}),
        (
            "Diagnosis date,Date of death,Last seen",
            lambda i, e: f"2016-01-02,{'2020-01-02' if e else '9999-12-31'},2020-01-02",
            {"Date of death unclear": ["no event"]},
        ),
    ],
)
def test_registry_habits(header, row, answers):
    content = table(header, row)
    assert asked(content) == list(answers)
    cohort = imported(content, answers=answers)
    (endpoint,) = cohort.endpoints
    assert set(cohort.patients[f"{endpoint}_months"]) == {48}
    assert cohort.patients[f"{endpoint}_event"].tolist() == [1, 0, 0] * 10


def test_pseudonyms_of_letters_are_kept():
    assert imported("id,age\nXKQW,50\nBMRT,60\n").patients["patient"].tolist() == ["XKQW", "BMRT"]
