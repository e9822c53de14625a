"""An encoder's specification: how it is built, what it looks at, and where it came from."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, Json, PositiveFloat, StringConstraints

# The side of a tile: the unit in which tumour is counted.
TILE_MICRONS = 256
# A convolutional encoder keeps 8x8 features a tile: half a map cell, so a window can centre on one.
GRID = 8
# The architecture of a model whose feature files named no encoder, and so cannot read a slide.
FEATURE_FILES = "feature_files"
STARTER_ENCODER = "starter"
# Benign epithelium has no class of its own in the labelled nuclei, and counts as the first.
NUCLEUS_KINDS = ("tumour", "lymphocyte", "stromal")

# One vector for a field: the class token, that beside the patches' mean, the mean alone, or
# whatever the architecture gives its own classifier.
Tokens = Literal["cls", "cls+mean", "mean", "default"]
# Or GRID x GRID vectors for a tile. "adaptive-grid" is torch's adaptive pooling, which counts
# some patches twice. Models of format version 1 learnt from it.
Output = Tokens | Literal["grid", "adaptive-grid"]
Colour = tuple[float, float, float]
Spread = tuple[PositiveFloat, PositiveFloat, PositiveFloat]

# Stored results and risk models know an encoder by these, so the list never changes.
_IDENTITY = (
    *("architecture", "arguments", "feature_level", "whole_slide", "squeeze_excite"),
    *("mpp", "tile_px", "mean", "std"),
)
# Later fields that change the output count only where they differ from their defaults.
_LATER_IDENTITY = {"output", "norm_eps", "nuclei"}


def _harmless(keyword: str) -> str:
    if re.search("pretrained|checkpoint|cache", keyword):
        raise ValueError(f"'{keyword}' is not a keyword of an architecture")
    return keyword


# For timm.create_model. Those that would make it open a file are not allowed.
Keywords = dict[Annotated[str, AfterValidator(_harmless)], Any]


class HubFile(BaseModel, frozen=True):
    """Published weights, as Hugging Face holds them."""

    repository: Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*/\w[\w.-]*$")]
    revision: str
    file: str
    size: int
    sha256: str


class EncoderSpec(BaseModel, frozen=True):
    """A timm network that turns a square field of tissue into features."""

    architecture: Annotated[str, StringConstraints(pattern=r"^[\w.]+$")]
    arguments: Keywords = {}
    # Index into timm's feature levels, with later layers cut off; None for the whole network.
    feature_level: int | None = None
    # The ER paper's network, which keeps its classifier and adds dense layers after it.
    whole_slide: bool = False
    # Squeeze-and-excitation pools over the whole tile, which would print tile borders on maps.
    squeeze_excite: bool = True
    mpp: float = Field(gt=0)
    tile_px: int = Field(gt=0)
    mean: Colour
    std: Colour
    output: Output = "adaptive-grid"
    # Of its layer norms; None for timm's.
    norm_eps: float | None = None
    # Whether it has a decoder, which finds nuclei in the same pass.
    nuclei: bool = False
    name: str = ""
    licence: str = ""
    # None where the weights were trained here or came from a folder.
    source: HubFile | None = None

    @property
    def field_microns(self) -> float:
        return round(self.mpp * self.tile_px, 3)

    @property
    def side(self) -> int:
        """Feature vectors to a field's side."""
        return GRID if self.output in ("grid", "adaptive-grid") else 1

    @property
    def costly(self) -> bool:
        """Foundation encoders are. They read the tumour, and other tissue only when asked."""
        return self.side == 1

    @property
    def title(self) -> str:
        return self.name or self.architecture

    def identity(self) -> dict[str, Any]:
        """The fields that change its output."""
        later = self.model_dump(include=_LATER_IDENTITY, exclude_defaults=True)
        return {name: getattr(self, name) for name in _IDENTITY} | dict(sorted(later.items()))


class EncoderChoice(BaseModel, extra="forbid"):
    """An encoder as the user asks for it. What is left empty is as its authors state it."""

    encoder: str = Field(
        default=STARTER_ENCODER,
        description="A name from the catalogue or timm, hf-hub:OWNER/NAME or local-dir:FOLDER",
    )
    weights: str = Field(
        default="", description="A file of the encoder's weights, in place of a download"
    )
    encoder_arguments: Json[Keywords] | Keywords = Field(
        default={}, description="Keywords for timm, as JSON"
    )
    input_px: int = Field(
        default=0, ge=0, le=4096, description="Pixels to a field or square; 0 for the encoder's own"
    )
    field_microns: float = Field(
        default=0, ge=0, le=2048, description="The side of a field; 0 for the encoder's own"
    )
    tokens: Tokens | Literal[""] = Field(
        default="", description="cls, cls+mean or mean; empty for the encoder's own"
    )
    mean: Json[Colour | None] | Colour | None = Field(
        default=None, description="The normalisation of your own weights, such as [0.5, 0.5, 0.5]"
    )
    std: Json[Spread | None] | Spread | None = Field(
        default=None, description="Likewise, its standard deviations"
    )
    licence: str = Field(default="", description="The licence of your own weights, for the card")
