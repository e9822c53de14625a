from pathlib import Path

from erlens.core.reports.stand_ins import stand_in


def test_each_slide_and_patient_keeps_a_number_of_its_own(workspace):
    slides = ["a.svs", Path("/one/a.svs"), Path("/two/a.svs"), "A.svs", Path("/one/b.svs")]
    expected = [f"Slide {number}" for number in (1, 1, 2, 3, 4)]
    for _ in range(2):
        assert [stand_in(workspace, "Slide", slide) for slide in slides] == expected
    assert {stand_in(workspace, "Patient", name) for name in ("Ivanova", "IVANOVA")} == {
        "Patient 1"
    }
    assert "ivanova" not in (workspace.root / "stand_ins.json").read_text().lower()


def test_damaged_numbers_are_given_afresh(workspace):
    (workspace.root / "stand_ins.json").write_bytes(b'{"given": \xff')
    assert stand_in(workspace, "Slide", "a.svs") == "Slide 1"
