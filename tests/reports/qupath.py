"""What QuPath asks of GeoJSON, from GsonTools, QuPathTypeAdapters and ROITypeAdapters."""

import json
from typing import NamedTuple

import shapely
from shapely.geometry import shape


class Found(NamedTuple):
    kind: str
    name: str
    outline: shapely.Geometry
    measurements: dict


def parsed(text):
    """Fails where QuPath would throw, and so open none of the file."""
    return [_object(feature) for feature in json.loads(text)["features"]]


def _object(feature):
    properties, geometry = feature["properties"], feature["geometry"]
    assert properties["objectType"] in ("annotation", "tile", "cell", "detection")
    # A collection has no "coordinates", and without them a geometry is refused.
    places = geometry["coordinates"]
    for rings in {"Point": [], "Polygon": [places], "MultiPolygon": places}[geometry["type"]]:
        assert rings
        assert all(len(ring) >= 4 and ring[0] == ring[-1] for ring in rings)
    measurements = properties.get("measurements", {})
    assert all(type(value) in (int, float) for value in measurements.values())
    name = _class_name(properties["classification"])
    return Found(properties["objectType"], name, shape(geometry), measurements)


def _class_name(given):
    if isinstance(given, str):
        return given
    if "colorRGB" not in given:
        assert "color" in given, "Unable to parse PathClass"
        assert len(given["color"]) in (0, 1, 3, 4)
        assert all(type(value) is int for value in given["color"])
    return given.get("name") or ": ".join(given["names"])
