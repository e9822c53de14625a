"""Units, so that microns and pixels cannot be mixed up unnoticed."""

from typing import NewType

from models.errors import UserError

Microns = NewType("Microns", float)
# Microns per pixel.
Mpp = NewType("Mpp", float)
# Pixels of the finest level, counted from the top left of the scanned area.
SlidePixels = NewType("SlidePixels", int)

# Outside this range a file's value is a screen's dpi or a slip of units, not a scan's scale.
FINEST_MPP, COARSEST_MPP = 0.05, 40.0


def plausible(mpp: float | None) -> Mpp | None:
    return Mpp(mpp) if mpp is not None and FINEST_MPP <= mpp <= COARSEST_MPP else None


def checked_mpp(typed: float) -> Mpp:
    if mpp := plausible(typed):
        return mpp
    raise UserError(
        f"{typed:g} microns per pixel is not a scan's scale. Give a value from "
        f"{FINEST_MPP:g} to {COARSEST_MPP:g}: about 0.25 for 40x and 0.5 for 20x."
    )
