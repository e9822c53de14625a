import pytest

from erlens.core.cohorts.library import cohort_names, open_cohort
from erlens.core.sources import gdc, web
from tests.sources.services import ARCHIVE, STUDY


@pytest.fixture
def tcga(services, data):
    services.add_real_tables(data)
    return services


def test_only_tumour_slides_of_the_chosen_kind_are_listed(tcga):
    tcga.faults["/files"] = [None, 429, "drop"]
    assert [len(gdc.tumour_slides(kind)) for kind in ("diagnostic", "frozen")] == [1132, 1572]


def test_the_fetched_cohort_gives_the_reference_result(tcga, erlens, workspace):
    tcga.faults[f"/api/studies/{STUDY}/clinical-data"] = [502, "drop"]
    assert "--yes" in erlens("tcga", fails=True)
    assert not workspace.downloads.exists()
    assert erlens("tcga", "--yes")["n"] == 1084
    groups = ("--by", "receptor_group", "--where", "receptor_group=ER+/HER2-,TNBC")
    assert erlens("cohort", "km", "TCGA-BRCA", "--endpoint", "os", *groups)[
        "logrank_p"
    ] == pytest.approx(0.0064975, abs=1e-7)
    patients = open_cohort(workspace, "TCGA-BRCA").patients
    assert (patients["slides"] > 0).sum() == 1047, "one more has a slide, but of a metastasis"
    assert patients.groupby("er")["eeres"].mean().diff()["positive"] > 0.3
    assert set(patients["emt_class"].dropna()) == {"Epi", "Intermediate", "Mes"}
    assert "already a cohort" in erlens("tcga", "--yes", fails=True)


def test_a_damaged_archive_is_discarded(tcga, erlens, workspace):
    tcga.faults[ARCHIVE] = [None, "corrupt"]
    assert "damaged" in erlens("tcga", "--yes", fails=True)
    assert cohort_names(workspace) == ["GBSG2"]
    assert list(workspace.downloads.glob("*.gz")) == []


def test_the_example_is_the_smallest_suitable_slides(tcga, erlens):
    # ER+/HER2-, then normal tissue, a frozen section, TNBC, and a site that states no scale.
    names = [
        "A2-A0CQ-01Z-00-DX1",
        "A2-A0CQ-11A-01-DX1",
        "A2-A0CQ-01A-01-TS1",
        "A2-A0D2-01Z-00-DX1",
        "OL-A5RX-01Z-00-DX1",
    ]
    for size, name in enumerate(names):
        tcga.add_slide(f"TCGA-{name}.x.svs", bytes(100 - size))
    (path,) = erlens("tcga", "--no-expression", "--slides", 1, "--yes")["slides_downloaded"]
    assert path.endswith(f"{names[0]}.x.svs")


def test_no_network_is_said_at_once(erlens):
    assert "cannot be reached. Connect to the internet, or import" in erlens(
        "tcga", "--yes", fails=True
    )


@pytest.mark.parametrize(
    ("outage", "said"),
    [
        ("silent", "does not answer"),
        ("hang up", "cannot be reached"),
        (503, "keeps failing"),
        ("sign-in", "sign-in page"),
        ("odd", "form that ERLens does not know"),
    ],
)
def test_a_service_that_is_out_gets_a_message(services, erlens, monkeypatch, outage, said):
    monkeypatch.setattr(web, "SILENCE_SECONDS", 0.2)
    services.outage = outage
    assert said in erlens("tcga", "--yes", fails=True)


def test_a_query_that_stalls_is_not_tried_again(services, erlens, monkeypatch):
    monkeypatch.setattr(web, "SILENCE_SECONDS", 0.2)
    services.faults["/files"] = ["stall"] * 6
    assert "does not answer" in erlens("tcga", "--yes", fails=True)
    assert len(services.requests) == 1


def test_clinical_records_of_another_shape_get_a_message(tcga, erlens):
    tcga.studies[STUDY] = [{"patient": "TCGA-A2-A0CQ"}]
    assert "does not know" in erlens("tcga", "--yes", "--no-expression", fails=True)
