"""Regions to and from QuPath's GeoJSON, which also counts pixels from the scanned area."""

import json
import re
from collections.abc import Iterable

import shapely
from shapely.geometry import shape

from core.analysis.regions import Region, RegionKind
from models.errors import UserError

_CLASSES: dict[RegionKind, str] = {"tumour": "Tumor", "exclude": "Ignore*"}
_TUMOUR_CLASS = re.compile(r"(invasive[ _-]?)?(tumou?r|carcinoma|cancer)|invasive|")


def is_tumour_class(name: str) -> bool:
    return bool(_TUMOUR_CLASS.fullmatch(name.strip().casefold()))


def write_regions(regions: Iterable[Region]) -> str:
    features = [
        {
            "type": "Feature",
            "geometry": region.outline().__geo_interface__,
            "properties": {
                "objectType": "annotation",
                "classification": {"name": _CLASSES[region.kind]},
            },
        }
        for region in regions
    ]
    return json.dumps({"type": "FeatureCollection", "features": features})


def read_regions(name: str, content: bytes) -> list[Region]:
    """An area with no class, or classed as tumour, is tumour. Any other class is excluded."""
    regions = []
    try:
        document = json.loads(content)
        features = document if isinstance(document, list) else document.get("features", [document])
        for feature in features:
            properties = feature.get("properties") or {}
            if properties.get("objectType", "annotation") != "annotation":
                continue
            label = (properties.get("classification") or {}).get("name", "")
            regions += [
                Region(
                    kind="tumour" if is_tumour_class(label) else "exclude",
                    points=tuple(polygon.exterior.coords),
                    holes=tuple(tuple(hole.coords) for hole in polygon.interiors),
                )
                for polygon in shapely.get_parts(shape(feature.get("geometry", feature)))
                if polygon.geom_type == "Polygon"
            ]
    except (ValueError, TypeError, AttributeError, KeyError, shapely.errors.ShapelyError) as error:
        raise UserError(
            f"{name} is not GeoJSON. In QuPath, use Export objects as GeoJSON."
        ) from error
    if not regions:
        raise UserError(f"{name} holds no annotated area. Export annotations, not points or cells.")
    return regions
