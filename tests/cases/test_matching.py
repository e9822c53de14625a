from pathlib import PurePath

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from erlens.core.cohorts.slide_matching import Why, match_slides

NUMBERED = [str(number) for number in range(1, 101)]


def matched(files, patients, grouped=(), **columns):
    rows = pd.DataFrame({"patient": patients, **columns})
    return match_slides([PurePath(file) for file in files], rows, grouped)


def owners(*arguments, **columns):
    return [match.patient for match in matched(*arguments, **columns)]


@pytest.mark.parametrize(
    "file",
    [
        *("24-01057_A1", "24_01057_A1", "24 1057", "24.1057", "24-57", "24-B-1057", "24_57_HE"),
        *("2024-01057", "S24-01057_A1", "S24-57", "S24_01057", "12-03-2021 scan", "1001-0457"),
    ],
)
def test_part_of_a_longer_number_is_no_patient(file):
    (match,) = matched([f"{file}.svs"], [*NUMBERED, "S24", "2024", "1001"])
    assert (match.patient, match.why) == ("", Why.CUT)


@pytest.mark.parametrize(
    ("file", "patient"),
    [
        *((name, "7") for name in ("7", "007", "7_A1", "7_2", "7 HE", "7-HE_100x", "7.ome")),
        ("7_2023-01-05 14.02.11", "7"),
        ("7.3f2a9c1e-77b0-4c1d-9e55-0a1b2c3d4e5f", "7"),
        ("p7-2", "P7"),
        ("P7_B_1", "P7_B"),
        ("P70_A", ""),
        ("1001_104233", "1001"),
        ("24-01057_A1", "24-01057"),
        ("Mu\N{COMBINING DIAERESIS}ller_A", "Müller"),
        ("tcga_a2_a0d2-01Z-00-DX1.1234", "TCGA-A2-A0D2"),
    ],
)
def test_a_name_starts_with_its_patient(file, patient):
    patients = [*NUMBERED, "P7", "P7_B", "1001", "24-01057", "Müller", "TCGA-A2-A0D2"]
    assert owners([f"{file}.tif"], patients) == [patient]


@pytest.mark.parametrize("heading", ["slide", "Slide file name", "SVS", "Scanned as"])
def test_the_tables_list_overrules_names(heading):
    files = ["7.svs", "8.svs", "7_B.svs", "9_A.svs"]
    found = matched(files, ["7", "8", "9"], **{heading: ["8.svs", "7.svs", ""]})
    assert [match.patient for match in found] == ["8", "7", "", "9"]
    assert found[2].reason == "The table lists other slides for 7"


def test_a_list_may_give_several_files_a_slides_number_or_folders():
    assert owners(["a.svs", "b.svs"], ["P1"], slide=["a.svs; b.svs"]) == ["P1", "P1"]
    assert owners(["H24-101_HE.svs", "H24-1010.svs"], ["P1"], slide=["H24-101"]) == ["P1", ""]
    listed = [r"D:\x\HE.svs", "y/HE.svs"]
    assert owners(["/y/HE.svs", "/x/HE.svs", "/z/HE.svs"], ["1", "2"], slide=listed) == [
        "2",
        "1",
        "",
    ]


def test_a_column_of_block_letters_lists_no_slides():
    assert owners(["3_A.svs"], NUMBERED, slide=["A", "B"] * 50) == ["3"]


def test_zeros_are_dropped_only_where_that_confuses_nobody():
    assert owners(["055.svs"], ["55"]) == ["55"]
    assert owners(["55.svs", "055.svs", "0055.svs"], ["55", "055"]) == ["55", "055", ""]
    assert [m.why for m in matched(["55.svs", "055.svs"], ["55"])] == [Why.NAME, Why.ZEROS]


def test_a_grouping_overrules_a_name_but_not_the_table():
    assert owners(["7.svs", "8.svs"], ["7", "8"], ["8", "someone else"]) == ["8", ""]
    (match,) = matched(["a.svs"], ["7", "8"], ["8"], slide=["a.svs", "b.svs"])
    assert match.reason == "The table lists it for 7, but it is grouped under 8"


def test_of_two_slides_of_one_name_only_a_grouped_one_is_used():
    files = ["ours/7.svs", "theirs/7.svs"]
    assert owners(files, ["7"]) == ["", ""]
    assert owners(files, ["7"], ["7", ""]) == ["7", ""]
    assert owners(files, ["7"], ["", "B7"]) == ["7", ""]


@settings(derandomize=True, deadline=None)
@given(
    st.permutations(NUMBERED[:12]),
    st.sampled_from(["{}", "{}.svs", "{}.NDPI", "/scans/{}.svs", "C:\\scans\\{}.h5"]),
    st.sets(st.sampled_from(NUMBERED[:12]), min_size=1),
)
def test_a_listed_slide_goes_to_its_own_row_whatever_its_name(listed, form, present):
    files = sorted(present)
    found = owners([f"{f}.svs" for f in files], NUMBERED[:12], slide=list(map(form.format, listed)))
    assert found == [NUMBERED[listed.index(file)] for file in files]
