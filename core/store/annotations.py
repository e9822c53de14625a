"""What a pathologist marks on a slide to show others. None of it changes a score."""

import math
from typing import Annotated, Literal

from pydantic import BaseModel, Field

MAX_NAME = 120
_Coordinate = Annotated[float, Field(ge=-1e8, le=1e8)]
_Point = tuple[_Coordinate, _Coordinate]


class Annotation(BaseModel, frozen=True):
    id: str = Field(pattern="^[0-9a-f]{32}$")
    # A rejected field is one that the galleries pass over.
    kind: Literal["field", "arrow", "ruler", "rejected"]
    # In level-0 pixels: a field's opposite corners, or a line's start and end.
    points: tuple[_Point, _Point]
    name: str = Field(default="", max_length=MAX_NAME)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        x, y = (sorted(axis) for axis in zip(*self.points, strict=True))
        return x[0], y[0], x[1], y[1]

    @property
    def length(self) -> float:
        return math.dist(*self.points)
