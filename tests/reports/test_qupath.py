"""Regions to and from QuPath."""

import json

import pytest

import erlens as api
from erlens.commands.root import run
from erlens.core.analysis.regions import Region
from erlens.core.cohorts.questions import unanswered
from erlens.core.reports.annotations import annotations_for, read_annotations
from erlens.core.reports.geojson import write_regions
from erlens.core.slides.slide import Slide
from erlens.core.training.tumour_labels import class_questions
from erlens.models.errors import UserError
from tests.analysis.test_scoring import box
from tests.cases.support import pictures
from tests.reports.qupath import parsed
from tests.slides.test_tiff_kinds import ome, texture, write


def area(left, right=None, top_level=(), **properties):
    outline = box("tumour", left, 0, right or left + 100, 1024).outline().__geo_interface__
    return {"type": "Feature", "geometry": outline, "properties": properties, **dict(top_level)}


def read(*features, answers=()):
    return read_annotations("a.geojson", json.dumps(features).encode(), dict(answers))


TUMOUR = area(0, 1024, classification={"name": "Tumor", "color": [200, 0, 0]})


def test_an_export_meets_qupaths_rules_and_comes_back_the_same():
    hole = box("exclude", 9, 9, 20, 20).points
    hollow = Region(kind="exclude", points=box("exclude", 0, 0, 90, 90).points, holes=[hole])
    crossed = Region(kind="tumour", points=[(0, 0), (40, 40), (40, 0), (0, 40)])
    flat = Region(kind="tumour", points=[(0, 0), (5, 5), (9, 9)])
    text = write_regions([crossed, hollow, flat])
    expected = [("Tumor", 800), ("Ignore*", 90**2 - 11**2)]
    assert [(found.name, found.outline.area) for found in parsed(text)] == expected
    back = read_annotations("a", text.encode(), {}).regions
    assert [(r.kind, r.outline().area) for r in back] == [
        *[("tumour", 400)] * 2,
        ("exclude", 90**2 - 11**2),
    ]
    with pytest.raises(AssertionError, match="PathClass"):
        parsed(text.replace('"color"', '"shade"'))


@pytest.mark.parametrize(
    ("properties", "name", "role"),
    [
        ({"classification": "Stroma"}, "Stroma", "exclude"),
        ({"classification": {"names": ["Stroma", "Loose"]}}, "Stroma: Loose", "exclude"),
        ({"classification": {"names": ["Tumor", "2+"]}}, "Tumor: 2+", "tumour"),
        ({"classification": {"names": ["Tumor", "In situ"]}}, "Tumor: In situ", None),
        ({"classification": {"names": ["Other", "Tumor"]}}, "Other: Tumor", None),
        (
            {"classification": {"name": "Dense", "parentClass": {"name": "Stroma"}}},
            "Stroma: Dense",
            "exclude",
        ),
        ({"classification": {"name": "Region*", "colorRGB": -1}}, "Region*", "ignore"),
        ({"classification": "Invasive lobular carcinoma"}, "Invasive lobular carcinoma", "tumour"),
        ({"classification": "Ductal carcinoma in situ"}, "Ductal carcinoma in situ", "exclude"),
        ({"classification": "Tumor bed"}, "Tumor bed", None),
        ({"classification": "Опухоль"}, "Опухоль", None),
        ({"classification": {"title": "Stroma"}}, "Unclassified", None),
        ({"classification": None, "type": "annotation"}, "Unclassified", None),
        ({"name": "Necrosis 2"}, "Necrosis", "exclude"),
        ({"label": 3}, "3", None),
    ],
)
def test_a_class_is_known_or_asked_about(properties, name, role):
    found = read(TUMOUR, area(2000, **properties))
    assert found.classes == {"Tumor": "tumour", name: role}
    assert [r.kind for r in found.regions[1:]] == [role] * (role in ("tumour", "exclude"))
    changed = read(
        TUMOUR, area(2000, **properties), answers={name: ["tumour"], "tumor": ["ignore"]}
    )
    assert [(r.kind, r.outline().bounds[0]) for r in changed.regions] == [("tumour", 2000)]


def test_bare_outlines_are_tumour_only_on_their_own():
    assert read(area(0), area(200)["geometry"]).classes == {"Unclassified": "tumour"}
    assert read(area(0, name="Spot 1")).classes == {"Spot": None}


def test_an_excluded_class_around_the_tumour_is_asked_about():
    assert read(TUMOUR, area(0, 2000, classification="Stroma")).classes["Stroma"] is None
    assert read(TUMOUR, area(50, classification="Necrosis")).classes["Necrosis"] == "exclude"


@pytest.mark.parametrize(
    "marks",
    [
        {"objectType": "tile"},
        {"object_type": "cell"},
        {"object_type": "tma_core"},
        {"type": "detection"},
        {"top_level": {"id": "PathCellObject"}},
        {"top_level": {"id": "PathTileObject"}},
        {"top_level": {"nucleusGeometry": {}}},
    ],
)
def test_cells_and_tiles_of_any_version_are_no_regions(marks):
    assert len(read(TUMOUR, area(2000, classification="Tumor", **marks)).regions) == 1


def test_annotations_are_found_inside_a_hierarchy():
    core = area(0, 3000, objectType="tmaCore", childObjects=[TUMOUR])
    root = {"geometry": {}, "properties": {"objectType": "root", "childObjects": [core]}}
    assert [region.outline().area for region in read(root).regions] == [1024**2]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"[1]",
        b"{}",
        b'{"type": "Point", "coordinates": [1, 2]}',
        b'{"type": "Polygon", "coordinates": [[[0, 0], [9, NaN], [9, 0], [0, 0]]]}',
    ],
)
def test_bad_geojson_is_named(content):
    with pytest.raises(UserError, match="a.geojson"):
        read_annotations("a.geojson", content, {})


@pytest.mark.parametrize("name", ["derived_class", "region_parent", "own_class"])
def test_the_marked_tumour_is_what_is_measured(data, name):
    folder = data.parent / "inputs" / "slides"
    result = api.analyse(folder / "section.ome.tif", regions=folder / f"{name}.geojson")
    assert result.tumour_mm2 == pytest.approx(0.26, abs=0.005)


def test_the_command_and_the_api_ask_and_say_what_each_class_became(
    erlens, practice, tmp_path, capsys
):
    drawn = tmp_path / "drawn.geojson"
    drawn.write_text(json.dumps([TUMOUR, area(1024, 4096, classification="Pattern A")]))
    command = ["analyse", str(practice), "--out", str(tmp_path), "--regions", str(drawn)]
    assert "--answer 'Pattern A=...'" in erlens(*command, fails=True)
    assert "no class 'Patern A'" in erlens(*command, "--answer", "Patern A=ignore", fails=True)
    assert run([*command, "--answer", "Pattern A=exclude"]) == 0
    assert "Tumour: 'Tumor'\n  Excluded: 'Pattern A'" in capsys.readouterr().out
    excluded = json.loads((tmp_path / "practice" / "result.json").read_bytes())
    assert excluded["region_classes"] == {"Tumor": "tumour", "Pattern A": "exclude"}
    with pytest.raises(UserError, match="answers={'Pattern A': ...}"):
        api.analyse(practice, regions=drawn)
    result = api.analyse(practice, regions=drawn, answers={"Pattern A": "tumour"})
    assert result.tumour_mm2 > excluded["tumour_mm2"]


def test_python_names_every_open_class(practice, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([area(0, name="A"), area(200, name="B")]))
    with pytest.raises(UserError, match="answers={'A': ..., 'B': ...}"):
        api.analyse(practice, regions=tmp_path / "a.json")


def test_regions_are_placed_on_the_section_that_they_were_drawn_on(tmp_path):
    scenes = (texture(), ome(0.25)), (texture(320, 256), ome(0.5))
    slide, content = Slide.open(write(tmp_path / "a.ome.tif", *scenes)), json.dumps(area(10, 20))
    assert [q.about for q in unanswered(annotations_for(slide, "a", content, {}).questions)] == [
        "section"
    ]
    for answer, left in (("1", 10), ("2", 768 + 20), ("all", 10)):
        (region,) = annotations_for(slide, "a", content, {"section": [answer]}).regions
        assert region.outline().bounds[0] == left


def test_training_asks_once_about_a_class_of_several_files(erlens, tmp_path):
    folder = tmp_path / "in"
    for path in pictures(folder, "a.png", "b.png", "c.png"):
        path.with_suffix(".geojson").write_text(json.dumps([TUMOUR, area(2000, name="Odd")]))
    asked = class_questions(folder, {})
    assert [(q.about, q.answer) for q in asked] == [("Tumor", ("tumour",)), ("Odd", ())]
    assert all(q.answer for q in class_questions(folder, {asked[1].key: ["exclude"]}))
    command = ("train", "--name", "t", "--recipe", "tumour-filter", "--inputs", folder)
    assert "--answer 'Odd=...'" in erlens(*command, fails=True)
