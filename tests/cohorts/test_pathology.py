import pandas as pd
import pytest

from erlens.core.cohorts.pathology import read_pathology


def read(**columns):
    values, doubts = read_pathology(pd.DataFrame(columns))
    return values.astype(object).where(values.notna(), None).to_dict("list"), doubts


@pytest.mark.parametrize(
    ("heading", "cells", "expected"),
    [
        ("Tumor Size", [22.0, 8.0, None], {"size": [22, 8, None]}),
        ("size_cm", ["2,2", "0.8", "NA"], {"size": [22, 8, None]}),
        ("Invasive size (mm)", ["4", "6", "?"], {"size": [4, 6, None]}),
        ("SIZE", ["2.2 cm", "8mm", ""], {"size": [22, 8, None]}),
        ("Lymph nodes examined positive", ["0", "3", "n/a"], {"nodes": [0, 3, None]}),
        ("Nodes", ["2/14", "1 / 3", "-"], {"nodes": [2, 1, None]}),
        ("pnodes", [1, 4, 2], {"nodes": [1, 4, 2]}),
        ("Neoplasm Histologic Grade", ["G2", "III", "1.0"], {"grade": [2, 3, 1]}),
        ("Gender", ["F", "MALE", "unknown"], {"sex": ["female", "male", None]}),
        ("Lymph nodes examined", ["12", "0", "3"], {}),
        ("Nuclear grade", ["1", "2", "3"], {}),
        ("DCIS size (mm)", ["12", "20", "30"], {}),
        ("Grade", ["", "", "NA"], {}),
        ("Size", ["", "", "NA"], {}),
    ],
)
def test_columns_as_people_write_them(heading, cells, expected):
    assert read(**{heading: cells}) == (expected, [])


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"Size": ["2.2", "1.5"]}, "mm or cm"),
        ({"Nodes": ["12", "3"]}, "may count all nodes"),
        ({"Positive nodes": ["0", "1"] * 10}, "categories"),
        ({"Size (mm)": ["about 20", "999"]}, "2, such as 'about 20'"),
        ({"Grade": ["5", "3"]}, "scores"),
        ({"Grade": ["1", "2"], "Tumour grade": ["1", "3"]}, "differ"),
    ],
)
def test_what_could_be_misread_is_not_used_and_is_named(columns, words):
    values, (doubt,) = read(**columns)
    assert (values, words in doubt, next(iter(columns)) in doubt) == ({}, True, True)
