"""Figures at a journal's size, tables for Word, and the bundle that repeats an analysis."""

import json
import re
import zipfile

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from PIL import Image

import erlens as api
from erlens.core.cohorts.characteristics import characteristics
from erlens.core.cohorts.cohort import About, Cohort, save_cohort
from erlens.core.cohorts.selection import Sample, groups_of
from erlens.core.reports import molecular_figures
from erlens.core.reports.print_figures import printed
from erlens.core.reports.word_tables import table_html


def words(svg):
    return " ".join(re.findall(r">([^<]+)</text>", svg))


def files_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def test_the_command_and_the_api_write_the_same_figure_at_a_columns_width(erlens, tmp_path):
    km = api.cohort("GBSG2").where("age>=50").km("rfs", "Hormone therapy")
    labels = {"yes": "_Tamoxifen $1$ <b>", "Years": "Years since surgery"}
    asked = ("GBSG2", "--endpoint", "rfs", "--by", "Hormone therapy", "--where", "age>=50")
    style = ["--width", "single", "--years", "--no-bands"]
    style += [part for pair in labels.items() for part in ("--label", "=".join(pair))]
    for kind in ("pdf", "svg", "png"):
        ours, typed = tmp_path / f"api.{kind}", tmp_path / f"command.{kind}"
        km.save(ours, width="single", years=True, bands=False, labels=labels)
        erlens("cohort", "km", *asked, "--save", typed, *style)
        assert ours.read_bytes() == typed.read_bytes()
    page = pypdfium2.PdfDocument(tmp_path / "api.pdf")[0]
    assert page.get_width() * 25.4 / 72 == pytest.approx(89, abs=0.01)
    text = " ".join(page.get_textpage().get_text_range().split())
    ratio = "{:.2f} ({:.2f} to {:.2f})".format(*km.groups[1].hazard_ratio)
    assert all(part in text for part in ("GBSG2: Age ≥ 50", ratio, "Years since surgery"))
    # In the legend, beside the ratio, and beside the numbers at risk.
    assert text.count("_Tamoxifen $1$ <b>") == 3
    picture = Image.open(tmp_path / "api.png")
    assert (picture.width, round(picture.info["dpi"][0])) == (1051, 300)
    with pytest.raises(api.UserError, match="no label 'Log-rank.*Months"):
        km.save(tmp_path / "a.pdf", labels={"Log-rank p = 0.01": "p < 0.001"})
    with pytest.raises(api.UserError, match="End a.doc in"):
        km.save(tmp_path / "a.doc")


def test_a_small_p_and_the_ratios_are_printed_clear_of_the_curves():
    km = api.cohort("GBSG2").km("rfs", "Positive nodes", split="tertiles")
    text = words(printed(km.figure(), "svg", "double").decode())
    assert "Log-rank p &lt; 0.0001 Hazard ratio (95% CI) against Low" in text
    assert km.figure().layout.yaxis.range[0] < -0.2
    assert api.cohort("GBSG2").km("rfs", "Menopause", limit=12).figure().layout.yaxis.range[0] == 0


def test_years_and_bands_change_what_is_drawn():
    km = api.cohort("GBSG2").km("rfs")
    usual, changed = km.figure(), km.figure(years=True, bands=False)
    assert [bool(trace.fill) for trace in usual.data].count(True) == 1
    assert not any(trace.fill for trace in changed.data)
    assert changed.data[0].x == pytest.approx(usual.data[2].x / 12)
    assert list(changed.data[-1].text) == list(usual.data[-1].text)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda chosen: chosen.km("os", "size > 2", split=0.123456789),
        lambda chosen: chosen.cutpoint("os", "size > 2", permutations=99, limit=40),
        lambda chosen: chosen.paper_comparison("os", "high against low EERES"),
    ],
)
def test_a_bundle_repeats_itself_whatever_the_names(analyse, workspace, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"patient": [f"secret{at}" for at in range(200)]}).assign(
        **{"size > 2": rng.normal(size=200), "it's": rng.choice(["a,b", "a", "A", "=c"], 200)},
        eeres=rng.normal(size=200),
        os_months=rng.exponential(50, 200),
        os_event=1.0,
    )
    save_cohort(workspace, Cohort(About(name='Our "own"', source="a test", synthetic=True), rows))
    chosen = api.cohort('Our "own"').where("it's=a,b", "it's=A", "it's==c").where("size > 2>-1.5")
    assert len(chosen) == ((rows["it's"] != "a") & (rows["size > 2"] > -1.5)).sum()
    monkeypatch.chdir(tmp_path)
    analyse(chosen).save("first.zip", width="single", years=True)
    first = files_of("first.zip")
    exec(first["repeat.py"], {})
    assert files_of("repeated.zip") == first
    assert not any(b"secret" in content for content in first.values())
    assert f"of whom {len(chosen)} were analysed" in first["methods.txt"].decode()
    assert re.search(
        rf"\(synthetic\) n = 200 .* Analysed n = {len(chosen)}",
        words(first["patients.svg"].decode()),
    )


def test_the_hashes_follow_the_values(workspace, tmp_path):
    rows, hashes = api.cohort("GBSG2").table, []
    for changed in (rows, rows.assign(Menopause="Pre"), rows.assign(age=rows["age"][::-1].array)):
        save_cohort(workspace, Cohort(About(name="c", source=""), changed), replace=True)
        api.cohort("c").km("rfs", "age").save(tmp_path / "a.zip")
        hashes.append(json.loads(files_of(tmp_path / "a.zip")["provenance.json"]))
    assert len({str(each["stored_files_sha256"]) for each in hashes}) == 3
    first, unused, used = (each["analysed_values_sha256"] for each in hashes)
    assert first == unused != used


def test_every_kind_of_figure_prints(tmp_path):
    values, groups = pd.Series(np.arange(20.0)), pd.Categorical(["a", "b"] * 10)
    hallmarks = pd.DataFrame({"Hallmark": ["Up", "Down"], "NES": [2, -2], "FDR": [0.01, 0.5]})
    figures = {
        "Patients": molecular_figures.histogram_figure({"All": values}, "Score", [5]),
        "b (n = 10)": molecular_figures.box_figure(values, groups, "Score"),
        "After": molecular_figures.paired_figure(values, values + 1, ("Before", "After")),
        "Higher in Mes": molecular_figures.enrichment_figure(hallmarks),
        "This patient": api.risk(age=60, stage=2).figure(),
    }
    for expected, figure in figures.items():
        assert expected in words(printed(figure, "svg", "single").decode())


def test_a_table_for_word_keeps_its_text_as_text():
    html = table_html(pd.DataFrame({"<b>": ["< 0.001", "a & b"]}))
    assert re.findall(">([^<]+)</t[dh]>", html) == ["&lt;b&gt;", "&lt; 0.001", "a &amp; b"]


@pytest.mark.parametrize(("permutations", "floor"), [(1000, "p < 0.001"), (99, "p < 0.01")])
def test_a_permutation_p_at_its_floor_is_a_bound(permutations, floor):
    best = api.cohort("GBSG2").cutpoint("rfs", "Positive nodes", permutations=permutations)
    assert f"corrected {floor}" in repr(best)
    assert floor.replace("<", "&lt;") in best.figure().layout.annotations[1].text


def test_a_column_of_many_values_leaves_the_other_characteristics():
    rows = api.cohort("GBSG2").table.assign(Surgeon=lambda t: [f"s{at % 30}" for at in t.index])
    sample = Sample.of(Cohort(About(name="", source=""), rows))
    surgeon, age = characteristics(sample, groups_of(rows["Menopause"]), ["Surgeon", "age"])
    assert (surgeon.cells.index[-1], surgeon.p) == ("19 other values", None)
    assert surgeon.cells.map(lambda cell: int(cell.split()[0])).sum().sum() == 686
    post = rows["age"][rows["Menopause"] == "Post"]
    assert age.cells.loc["Mean (SD)", "Post"] == f"{post.mean():.4g} ({post.std():.3g})"
