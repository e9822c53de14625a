import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erlens.core.cohorts.staging import parse_stage
from erlens.core.cohorts.vocabulary import parse_event, parse_receptor
from erlens.core.patient_ids import patient_key
from erlens.models.errors import UserError
from tests.cohorts.support import asked, column, imported

POS, NEG = "positive", "negative"


@settings(derandomize=True)
@given(
    st.integers(1, 4),
    st.booleans(),
    st.sampled_from(["", "Stage ", "STAGE ", "p", "yp", "AJCC stage "]),
    st.sampled_from(["", "a", "B", " C", "A1"]),
)
def test_stage_spellings(number, roman, prefix, suffix):
    assert (
        parse_stage(
            prefix + ([0, "I", "II", "III", "IV"][number] if roman else str(number)) + suffix
        )
        == number
    )


def test_unusable_stages_are_counted():
    cohort = imported("id,stage,age\na,Stage X,50\nb,0,50\nc,T2,50\nd,n/a,50\ne,Ⅱ,50\n")
    assert cohort.patients["stage"].fillna(0).tolist() == [0, 0, 0, 0, 2]
    assert [(r.line, r.value) for r in cohort.about.unused_values] == [
        (2, "Stage X"),
        (3, "0"),
        (4, "T2"),
    ]


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("ER", ["Positve", "NEG", "+", "-", "[Not Evaluated]"], [POS, NEG, POS, NEG, None]),
        ("ER", ["pos", "neg", "-"], [POS, NEG, None]),
        ("ER", ["1", "0"], [POS, NEG]),
        ("ER", ["95%", "<1%", "0", "1"], [POS, NEG, NEG, POS]),
        ("ER %", ["1", "0"], [POS, NEG]),
        ("HER2", ["0", "1+", "2+", "3+"], [NEG, NEG, "equivocal", POS]),
        ("HER2", ["0", "1", "3"], [NEG, NEG, POS]),
        ("HER2", ["1", "0"], [POS, NEG]),
        ("HER2 score", ["1", "0"], [NEG, NEG]),
        ("Age", ["61 years", "47,5", "999", "unknown"], [61, 47.5, None, None]),
        ("age_at_diagnosis", ["21915", "14610"], [60, 40]),
        ("Grade", ["High", "high", "High", "NA"], ["High", "High", "High", None]),
        ("Type", ["IDC", "IDC", "IDC.", "ＩＤＣ"], ["IDC"] * 4),
        ("Code", ["007", "012"], ["007", "012"]),
        ("Size", ["1.234,5", "2,5"], [1234.5, 2.5]),
        ("Size", ["1,234.5", "2,000"], [1234.5, 2000]),
    ],
)
def test_values(name, values, expected):
    assert column(name, *values) == expected


def test_ish_decides_only_when_it_has_an_answer():
    table = (
        "id,er,pr,her2,fish\na,+,+,2+,amplified\nb,-,-,3+,negative\nc,+,-,1+,equivocal\nd,+,+,2+,\n"
    )
    assert imported(table).patients["receptor_group"].fillna("").tolist() == [
        "ER+/HER2+",
        "TNBC",
        "ER+/HER2-",
        "",
    ]


@pytest.mark.parametrize(
    ("header", "rows", "question", "answer"),
    [
        ("os_days,os_status", "1461,1:DECEASED|487,0:LIVING", None, None),
        ("Survival (years),Dead", "4,yes|1.33333333,no", None, None),
        ("Follow-up,Status", "48 months,Dead|487 days,Alive", None, None),
        ("OS,OS status", "48,1|16,0", "OS", "months"),
        ("OS time,OS", "1461,1|487,0", "OS time", "days"),
        ("os_months,os_status", "48,2|16,1", "os_status", "2"),
        ("os_months,os_censored", "48,0|16,1", "os_censored", "0"),
        ("os_months,Alive", "48,no|16,yes", "Alive", "no"),
        ("os_months,os_status", "48,verstorben|16,lebt", "os_status", "verstorben"),
        ("months,event", "48,1|16,0", "outcome", "os"),
        ("os_days,os_status", '"1,461",1|487,0', "decimal", "point"),
        ("os_days,os_status", "1.461,1|487,0", "decimal", "comma"),
        (
            "vital_status,days_to_death,days_to_last_follow_up",
            "Dead,1461,30|Alive,'--,487",
            None,
            None,
        ),
        (
            "Diagnosis date,Date of death,Last follow-up",
            "2016-01-02,2020-01-02,2019-01-01|2019-09-02,,2021-01-01",
            None,
            None,
        ),
        (
            "Diagnosis date,Last seen,Status",
            "25/01/2016,25/01/2020,dead|02/09/2019,01/01/2021,alive",
            None,
            None,
        ),
        (
            "Diagnosis date,Last seen,Status",
            "1/25/16,1/25/20,dead|9/2/19,1 Jan 2021,alive",
            None,
            None,
        ),
        (
            "Diagnosis date,Last seen,Status",
            "02.01.2016,02.01.2020,dead|02.09.2019,01.01.2021,alive",
            "dates",
            "day-first",
        ),
    ],
)
def test_follow_up_is_read_or_asked_about(header, rows, question, answer):
    table = f"id,{header}\n" + "".join(f"{i},{row}\n" for i, row in enumerate(rows.split("|")))
    assert asked(table) == ([question] if question else [])
    if question:
        with pytest.raises(UserError, match="Say which") as refusal:
            imported(table)
        assert f"--answer '{question}=" in refusal.value.with_option
    patients = imported(table, answers={question: [answer]} if question else {}).patients
    assert patients["os_months"].tolist() == pytest.approx([48, 16])
    assert patients["os_event"].tolist() == [1, 0]


def test_relapse_ends_at_its_own_date():
    table = (
        "id,Date of diagnosis,Date of relapse,Date of death,Last contact\n"
        "a,2016-01-02,2017-05-03,2020-01-02,2019-06-01\nb,2016-01-02,,2020-01-02,\nc,2016-01-02,2015-01-01,,2020-01-02\n"
    )
    assert asked(table) == ["impossible dates"]
    cohort = imported(table, answers={"impossible dates": ["leave out"]})
    assert cohort.patients["rfs_months"].fillna(-1).tolist() == pytest.approx([16, 48, -1])
    assert [remark.reason for remark in cohort.about.unused_values] == [
        "Before 'Date of diagnosis'",
        "No time for relapse-free survival",
    ]
    assert not any("date" in name.lower() for name in cohort.patients)


def test_mixed_date_orders_are_refused():
    with pytest.raises(UserError, match="mixes day-first and month-first"):
        imported("id,Diagnosis date,Last seen,Status\na,25/01/2016,01/25/2020,dead\n")


def test_a_match_can_be_corrected():
    table = "id,age,Age at surgery\na,70,61\n"
    patients = imported(table, columns={"age": "Age at surgery"}).patients
    assert patients.iloc[0].to_dict() == {"patient": "a", "age": 61, "age (as given)": 70}


def test_every_row_is_kept_or_counted():
    table = (
        "sampleID,age,ki67\nTCGA-ZZ-0001-11,50,1\nTCGA-ZZ-0001-01,50,\ntcga.zz.0001.01B,50,30\n"
        "b,50,1\nb,61,1\n,70,1\nc,,\n"
    )
    cohort = imported(table)
    assert cohort.patients.to_numpy().tolist() == [["TCGA-ZZ-0001", 50, 30]]
    assert {remark.line: remark.reason for remark in cohort.about.left_out} == {
        2: "Not a primary tumour sample",
        4: "Repeats an earlier row's patient",
        5: "The patient's rows disagree",
        6: "The patient's rows disagree",
        7: "No patient identifier",
        8: "No data in the row",
    }


OUTCOMES = "id,age,os_months,os_status\n007,50,12,1\nab,60,24,0\n"


def test_files_join_in_either_order():
    markers = "patient,age,ER\n7,58,pos\nAB,60,neg\nzz,70,pos\n"
    for files in ((OUTCOMES, markers), (markers, OUTCOMES)):
        cohort = imported(*files)
        assert cohort.patients[["patient", "age", "er"]].to_numpy().tolist() == [
            ["007", 50, POS],
            ["ab", 60, NEG],
        ]
        assert [remark.value for remark in cohort.about.left_out] == ["zz"]
        assert [remark.value for remark in cohort.about.unused_values] == ["58.0"]


def test_numbers_saved_with_a_point_are_the_same_patients():
    assert imported(OUTCOMES, "id,er\n7.0,pos\n").patients["er"][0] == POS


def test_files_of_other_patients_are_stacked():
    more = "id,os_years,os_status\nc,3,1\n"
    assert imported(OUTCOMES, more).patients["os_months"].tolist() == [12, 24, 36]
    with pytest.raises(UserError, match="shares no patient"):
        imported(OUTCOMES, "id,ER\nc,pos\n")


@settings(derandomize=True)
@given(
    st.sampled_from([("positive", "positive"), ("pos", "positive"), ("neg.", "negative")]),
    st.sampled_from(["", "ER ", "HER2 ", "PgR "]),
    st.sampled_from([str.upper, str.lower, str.title, " {} ".format]),
)
def test_receptor_spellings(word, prefix, typed):
    assert parse_receptor(typed(prefix + word[0])) == word[1]


@settings(derandomize=True, max_examples=300)
@given(st.text(max_size=12))
def test_any_text_is_a_known_value_or_none(text):
    assert parse_stage(text) in (None, 0, 1, 2, 3, 4)
    assert parse_receptor(text) in (None, "positive", "negative", "equivocal")
    assert parse_event(text, "pfs") in (None, 0, 1)
    assert patient_key(patient_key(text)) == patient_key(text)
