"""The recipes, as settings that can each be changed."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from erlens.core.store.encoders import checked_settings
from erlens.models.encoder import EncoderChoice
from erlens.models.errors import UserError


class Settings(EncoderChoice):
    tiles: int = Field(
        default=400, ge=0, description="Tissue tiles read from each slide; 0 for all"
    )
    tumour_tiles: int = Field(
        default=0, ge=0, description="Or search each slide for so many of the encoder's fields"
    )
    mpp: float = Field(default=0, ge=0, description="Microns per pixel of files that state none")
    seed: int = Field(
        default=0, ge=0, description="Decides the split, the sampling and the augmentation"
    )
    folds: int = Field(default=5, ge=2, description="Cross-validation folds")
    head: Literal["auto", "linear", "attention"] = Field(
        default="auto", description="auto, linear or attention"
    )
    test_share: float = Field(default=0.1, gt=0, lt=1, description="The share of patients held out")
    epochs: int = Field(default=10, ge=1, description="Passes over the training pictures")
    batch: int = Field(default=8, ge=2, description="Pictures to a step")
    optimiser: Literal["adamw", "sgd"] = Field(default="adamw", description="adamw or sgd")
    rate: float = Field(default=1e-5, gt=0, description="The first learning rate")
    momentum: float = Field(
        default=0.9, ge=0, lt=1, description="SGD's momentum, or Adam's first beta"
    )
    weight_decay: float = Field(default=0.01, ge=0, description="Weight decay")
    dropout: float = Field(default=0.2, ge=0, lt=1, description="Dropout before the head")
    schedule: Literal["restarts", "step"] = Field(
        default="restarts", description="restarts (cosine) or step"
    )
    period: int = Field(default=5, ge=1, description="Epochs between restarts or steps")
    step_factor: float = Field(default=0.1, gt=0, description="What a step multiplies the rate by")
    colour_jitter: float = Field(
        default=0.5, ge=0, description="The strength of stain augmentation"
    )
    any_angle: bool = Field(
        default=False, description="Rotate by any angle, not only quarter turns"
    )


_FEATURES_ONLY = {"folds", "head", "tumour_tiles", "field_microns", "tokens"}
_SHARED = {*EncoderChoice.model_fields, "tiles", "mpp", "seed"}
_TILE_NETWORK = {"encoder": "tf_efficientnetv2_b2.in1k", "input_px": 512}
RECIPES: dict[str, tuple[str, dict[str, Any]]] = {
    "features": ("Fast: a small head on a frozen encoder's tile features", {}),
    "emt-paper": ("The EMT paper: EfficientNetV2-B2 on tumour tiles", _TILE_NETWORK),
    "er-paper": (
        "The ER paper: ResNet101 on the whole slide",
        {
            "encoder": "resnet101.tv2_in1k",
            "input_px": 1024,
            "test_share": 0.25,
            "epochs": 30,
            "batch": 3,
            "optimiser": "sgd",
            "rate": 0.001,
            "weight_decay": 0,
            "schedule": "step",
            "period": 7,
            "colour_jitter": 0,
            "any_angle": True,
        },
    ),
    "tumour-filter": (
        "A tumour model, from folders of tiles or QuPath regions",
        _TILE_NETWORK | {"test_share": 0.2},
    ),
}


def setting_names(recipe: str) -> list[str]:
    """Those that the recipe uses."""
    used = (
        _SHARED | _FEATURES_ONLY
        if recipe == "features"
        else Settings.model_fields.keys() - _FEATURES_ONLY
    )
    return [name for name in Settings.model_fields if name in used]


def settings_for(recipe: str, changes: Mapping[str, Any]) -> Settings:
    if recipe not in RECIPES:
        raise UserError(f"There is no recipe '{recipe}'. Choose from: {', '.join(RECIPES)}.")
    return checked_settings(Settings, recipe, setting_names(recipe), RECIPES[recipe][1], changes)
