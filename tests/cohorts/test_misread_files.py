"""Files after the layouts of public tables and hospital audits, through the command line."""

import pytest

from erlens.core.cohorts.cohort import stored_cohort, stored_names

AUDIT = {"rfs": (120, 41), "er": {"positive": 93, "negative": 27}, "TNBC": 3}
AUDIT |= {"stage": {"I": 33, "II": 57, "III": 30}}
SURVIVAL = {"os": (120, 46), "at 5 years": 0.56}
CODED = SURVIVAL | {"er": {"positive": 83, "negative": 27, "unknown": 10}}
FACTOR = "CS_SITESPECIFIC_FACTOR_1"
# The answers that each needs, and what it then gives.
FILES = {
    "audit_plain.xlsx": ({}, AUDIT),
    "audit_status.xlsx": ({}, AUDIT | {"os": (120, 27)}),
    "audit_pct.xlsx": ({}, AUDIT),
    "audit_yes_or_blank.csv": ({"Relapse empty": "no event"}, AUDIT),
    "audit_none.xlsx": ({}, AUDIT),
    "audit_unknown_date.csv": ({"Date of relapse unclear": "leave out"}, {"rfs": (109, 30)}),
    "audit_er_ranges.csv": ({}, AUDIT),
    "audit_tn.xlsx": ({}, AUDIT),
    "audit_tn1.xlsx": ({}, AUDIT),
    "audit_messy.xlsx": (
        dict.fromkeys(["impossible dates", "Date of relapse unclear", "late events"], "leave out"),
        {"os": (122, 27)},
    ),
    "xena.tsv": ({}, SURVIVAL),
    "redcap_visits.csv": ({}, SURVIVAL),
    "er_codes_registry.csv": ({FACTOR: "10", f"{FACTOR} negative": "20"}, CODED),
    "er_codes_99.csv": ({"er": "1", "er negative": "0"}, CODED),
    "days_to_death_only.xlsx": ({}, SURVIVAL),
    "two_sheets.xlsx": (
        {"RFS": "days"},
        {"rfs": (120, 46), "er": {"positive": 90, "negative": 30}},
    ),
    "geo_series_matrix.txt": ({}, SURVIVAL),
    "geo_pdata.csv": ({}, SURVIVAL),
}


@pytest.fixture
def clinical(data):
    return data.parent / "inputs" / "clinical"


def options_for(answers):
    return [f"--answer={about}={answer}" for about, answer in answers.items()]


@pytest.mark.parametrize("name", FILES)
def test_each_gives_its_answer(erlens, workspace, clinical, name):
    answers, expected = FILES[name]
    if answers:
        refusal = erlens("cohort", "import", "c", clinical / name, fails=True)
        assert f"--answer '{next(iter(answers))}=" in refusal
        assert stored_names(workspace) == []
    summary = erlens("cohort", "import", "c", clinical / name, *options_for(answers))
    outcomes, counts = summary["outcomes"], summary["counts"]
    found = counts | {name: (own["n"], own["events"]) for name, own in outcomes.items()}
    found["TNBC"] = counts.get("receptor_group", {}).get("TNBC")
    found["at 5 years"] = round(next(iter(outcomes.values()))["at_5_years"], 2)
    assert {key: found[key] for key in expected} == expected


def test_odd_rows_are_listed_and_names_and_dates_are_not_stored(erlens, workspace, clinical):
    arguments = [clinical / "audit_messy.xlsx", *options_for(FILES["audit_messy.xlsx"][0])]
    assert erlens("cohort", "import", "c", *arguments, "--check")["n"] == 125
    assert stored_names(workspace) == []
    erlens("cohort", "import", "c", *arguments)
    cohort = stored_cohort(workspace, "c")
    reasons = {(remark.line, remark.reason) for remark in cohort.about.unused_values}
    assert reasons >= {
        (126, "Before 'Date of surgery'"),
        (127, "After the death or the last contact"),
        (128, "In the future"),
        (129, "No time for relapse-free survival"),
    }
    stored = cohort.patients.to_csv() + cohort.about.model_dump_json()
    assert not any(text in stored for text in ("NameH", "2108", "2013-11-29", "2013-12-19"))
    erlens("cohort", "import", "c", *arguments, "--replace", "--keep", "date of biopsy")
    patients = stored_cohort(workspace, "c").patients
    assert patients["Date of biopsy"][0] == "2013-11-29"
    assert "Surname" not in patients
