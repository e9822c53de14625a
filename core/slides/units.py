"""Units, so that microns and pixels cannot be mixed up unnoticed."""

from typing import NewType

from erlens.models.errors import UserError

Microns = NewType("Microns", float)
# Microns per pixel.
Mpp = NewType("Mpp", float)
# Pixels of the finest level, counted from the top left of the scanned area.
SlidePixels = NewType("SlidePixels", int)

# Outside this range a file's value is a screen's dpi or a slip of units, not a scan's scale.
FINEST_MPP, COARSEST_MPP = 0.05, 40.0

# Wider than any whole-mount glass. A scale that makes a slide wider is wrong, and the grid of
# cells over it would fill the memory.
WIDEST_MM = 200
# By custom 20x is 0.5 microns per pixel. Scanners lie within an eighth of that.
_MICRONS_AT_1X, _NEARLY_TWOFOLD, _FINEST_CAMERA = 10.0, 1.75, 3.3


def plausible(mpp: float | None, longest_side: int = 0) -> Mpp | None:
    if mpp is None or longest_side * mpp > 1000 * WIDEST_MM:
        return None
    return Mpp(mpp) if FINEST_MPP <= mpp <= COARSEST_MPP else None


def nominal_mpp(magnification: float | None, mpp: float | None, of_lens: bool) -> float | None:
    """The scale that a header's magnification stands for, if its own is about twofold off that.

    A magnification `of_lens` leaves out the camera, which is often two or three times as fine.
    """
    if not (magnification and mpp and 0 < magnification <= 200):
        return None
    nominal = _MICRONS_AT_1X / magnification
    finest = nominal / (_FINEST_CAMERA if of_lens else _NEARLY_TWOFOLD)
    return None if finest < mpp < nominal * _NEARLY_TWOFOLD else nominal


def checked_mpp(typed: float, longest_side: int = 0) -> Mpp:
    if mpp := plausible(typed, longest_side):
        return mpp
    coarsest = min(COARSEST_MPP, 1000 * WIDEST_MM / max(longest_side, 1))
    raise UserError(
        f"{typed:g} microns per pixel is not a scan's scale. Give a value from "
        f"{FINEST_MPP:g} to {coarsest:.2g}: about 0.25 for 40x and 0.5 for 20x."
    )
