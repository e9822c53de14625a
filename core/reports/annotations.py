"""Regions from GeoJSON, as any version of QuPath writes it. An unknown class is asked about."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.affinity import affine_transform
from shapely.geometry import shape

from erlens.core.analysis.regions import Region, RegionKind, Ring
from erlens.core.cohorts.questions import Answers, Question, Questions
from erlens.core.cohorts.values import plain
from erlens.core.slides.side_by_side import Section
from erlens.core.slides.slide import Slide
from erlens.models.errors import UserError

_KINDS: dict[str | None, RegionKind] = {"tumour": "tumour", "exclude": "exclude"}
ROLES = ("tumour", "exclude", "ignore")
UNCLASSIFIED = "Unclassified"

_TUMOUR = re.compile(
    r"((invasive|infiltrating) ?((ductal|lobular|breast|mammary) )*)?(tumou?r|carcinoma|cancer)"
    r"( nst)?|invasive|idc|ilc"
)
_EXCLUDED = re.compile(
    r"ignore|excluded?|other|stroma|immune cells|lymphocytes|necrosis|normal|benign|fat|adipose"
    r"|[dl]cis|((ductal |lobular )?carcinoma )?in situ|non ?tumou?r|ink|folds?|blur|art[ei]facts?"
)
# Outlines of where the work was done, which say nothing of what is in them.
_IGNORED = re.compile(r"region|roi|tissue")
# QuPath's grades of staining, which derive a class and leave its tissue the same.
_INTENSITY = re.compile(r"positive|negative|[123]\+")
# What nobody drew as a region, by its name since QuPath 0.3 and by its Java class before.
_NOT_DRAWN = re.compile(r"(path)?(cell|tile|detection|root|tma_?core)(object)?", re.IGNORECASE)
_DRAWN = re.compile(r"(path)?annotation(object)?|unknown", re.IGNORECASE)

# By class.
Areas = dict[str, list[shapely.Polygon]]


class Annotations(NamedTuple):
    regions: list[Region]
    # What each class became. None while that is being asked.
    classes: dict[str, str | None]
    # One for each class. That of a known class comes answered, and can be answered otherwise.
    questions: list[Question]
    # Of every area, the ignored ones too.
    outlines: set[Ring]


def is_tumour_class(name: str) -> bool:
    return _usual_role(name) == "tumour"


def read_annotations(
    name: str, content: bytes, answers: Answers, sections: Sequence[Section] = ()
) -> Annotations:
    areas = _read_areas(name, content)
    usual = {label.replace("=", ":"): [role] for label, role in _usual_roles(areas).items()}
    questions, regions = Questions(name, {**usual, **answers}), []
    classes: dict[str, str | None] = {}
    if section := _ask_section(questions, sections):
        matrix = (section.scale, 0, 0, section.scale, section.x, section.y)
        areas = {label: [affine_transform(p, matrix) for p in areas[label]] for label in areas}
    for label, polygons in areas.items():
        count = f"{len(polygons)} area{'s' * (len(polygons) > 1)}"
        questions.ask(label, f"What is '{label}' ({count})?", ROLES)
        role = classes[label] = next(iter(questions[-1].answer), None)
        if kind := _KINDS.get(role):
            regions += [
                Region(
                    kind=kind,
                    points=tuple(p.exterior.coords),
                    holes=tuple(tuple(hole.coords) for hole in p.interiors),
                )
                for p in polygons
            ]
    outlines = {tuple(p.exterior.coords) for polygons in areas.values() for p in polygons}
    return Annotations(regions, classes, list(questions), outlines)


def annotations_for(slide: Slide, name: str, content: bytes, answers: Answers) -> Annotations:
    found = read_annotations(name, content, answers, slide.sections)
    known = {plain(text) for q in found.questions for text in (q.about, q.key)}
    for about in answers:
        if plain(about) not in known:
            raise UserError(f"{name} has no class '{about}'. It has: {', '.join(found.classes)}.")
    scan = shapely.box(0, 0, slide.width, slide.height)
    if not all(region.outline().intersects(scan) for region in found.regions):
        raise UserError(
            f"{name} has areas outside this slide. Check that it was drawn on the same image."
        )
    return found


def _ask_section(questions: Questions, sections: Sequence[Section]) -> Section | None:
    """QuPath opens each as an image of its own. ERLens's own exports are of them all."""
    if not sections:
        return None
    numbered = {str(number): section for number, section in enumerate(sections, 1)}
    text = "Which section was it drawn on, counting from the left, row by row?"
    return numbered.get(questions.ask("section", text, ["all", *numbered]))


def _usual_roles(areas: Areas) -> dict[str, str]:
    """A file of bare outlines marks the tumour. Beside classes, a bare one could be anything."""
    if list(areas) == [UNCLASSIFIED]:
        return {UNCLASSIFIED: "tumour"}
    roles = {label: role for label in areas if (role := _usual_role(label))}
    tumours = [_valid(p) for label in roles if roles[label] == "tumour" for p in areas[label]]

    def surrounds_tumour(label: str) -> bool:
        """An exclusion wins, so stroma that was drawn around the tumour would erase it."""
        whole = shapely.union_all([_valid(polygon) for polygon in areas[label]])
        return any(whole.intersection(tumour).area > tumour.area / 2 for tumour in tumours)

    return {
        label: role
        for label, role in roles.items()
        if role != "exclude" or label == "Ignore*" or not surrounds_tumour(label)
    }


def _usual_role(label: str) -> str | None:
    """A kind of stroma is still stroma, but "Tumor: In situ" is no invasive tumour."""
    base, *derived = (" ".join(re.findall(r"[^\W_]+\+?", part)) for part in plain(label).split(":"))
    if _TUMOUR.fullmatch(base):
        same = all(_TUMOUR.fullmatch(part) or _INTENSITY.fullmatch(part) for part in derived)
        return "tumour" if same else None
    if _EXCLUDED.fullmatch(base):
        return None if any(map(_TUMOUR.fullmatch, derived)) else "exclude"
    return "ignore" if _IGNORED.fullmatch(base) and not derived else None


def _valid(polygon: shapely.Polygon) -> shapely.Geometry:
    return shapely.make_valid(polygon, method="structure")


def _read_areas(name: str, content: bytes) -> Areas:
    areas: Areas = {}
    spelt: dict[str, str] = {}
    try:
        for label, outline in _drawn(json.loads(content)):
            # An outline with no area marks nothing.
            for polygon in (p for p in _polygons(outline) if _valid(p).area):
                areas.setdefault(spelt.setdefault(plain(label), label), []).append(polygon)
    except (ValueError, TypeError, AttributeError, LookupError, shapely.errors.ShapelyError) as e:
        raise UserError(f"{name} is not GeoJSON. In QuPath, use Export objects as GeoJSON.") from e
    if not areas:
        raise UserError(f"{name} holds no annotated area. Export annotations, not points or cells.")
    return areas


def _drawn(node: Any) -> Iterator[tuple[str, shapely.Geometry]]:
    """The class and outline of each annotation, however deep in a hierarchy."""
    if isinstance(node, list) or "features" in node:
        for feature in node if isinstance(node, list) else node["features"]:
            yield from _drawn(feature)
        return
    properties = node.get("properties") or {}
    kinds = [node.get("id"), *map(properties.get, ("objectType", "object_type", "type"))]
    computed = "nucleusGeometry" in node or any(_NOT_DRAWN.fullmatch(str(k)) for k in kinds)
    if not computed and (geometry := node.get("geometry", node)):
        yield _label(properties), shapely.force_2d(shape(geometry))
    for key in ("childObjects", "children"):
        yield from _drawn(properties.get(key) or [])


def _label(properties: dict[str, Any]) -> str:
    """Without a class, other programs and some people say what it is in another property."""
    for key in ("classification", "class", "className", "class_name", "label", "name", "type"):
        text = _class_name(properties.get(key))
        if key == "name":
            # "Stroma 1" and "Stroma 2" are one class.
            text = re.sub(r"[\s_#-]*\d+$", "", text) or text
        if text and (key == "classification" or not _DRAWN.fullmatch(text)):
            return text
    return UNCLASSIFIED


def _class_name(given: Any) -> str:
    if isinstance(given, dict):
        given = [given.get("parentClass"), given.get("name") or given.get("names")]
    if isinstance(given, list):
        return ": ".join(filter(None, map(_class_name, given)))
    return "" if given is None else str(given).strip()


def _polygons(outline: shapely.Geometry) -> list[shapely.Polygon]:
    if isinstance(outline, shapely.Polygon):
        if not np.isfinite(shapely.get_coordinates(outline)).all():
            raise ValueError("A position is not a number")
        return [outline]
    return [polygon for part in getattr(outline, "geoms", ()) for polygon in _polygons(part)]
