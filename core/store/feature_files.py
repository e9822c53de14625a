"""HDF5 files of a slide's features: ERLens's own, and those of CLAM, TRIDENT and STAMP."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from erlens.core.version import VERSION
from erlens.models.encoder import EncoderChoice, EncoderSpec
from erlens.models.errors import UserError
from erlens.models.storage import replacing

FEATURE_SUFFIXES = (".h5", ".hdf5")
# By convention a 10x objective gives one micron to a pixel.
_POWER_AT_ONE_MICRON = 10


@dataclass(frozen=True)
class Embeddings:
    """A row for each field."""

    features: np.ndarray
    # Level-0 x and y of the top left.
    coords: np.ndarray
    # The share of the field that lies on the slide.
    areas: np.ndarray
    # How many of the slide's fields it stands for, in a sample.
    weights: np.ndarray
    patch_size_level0: int
    mpp: float
    over: Literal["tissue", "tumour"]
    synthetic: bool
    choice: EncoderChoice
    spec: EncoderSpec
    digest: str

    @property
    def summary(self) -> str:
        tiles, width = self.features.shape
        return (
            f"{tiles:,} {self.spec.field_microns:g}-micron tiles of {'synthetic ' * self.synthetic}"
            f"{self.over}, each with {width:,} features of {self.spec.title}."
        )


@dataclass(frozen=True)
class Origin:
    """What a file says of how it was made. Empty or 0 where it does not say."""

    width: int
    encoder: str
    field_microns: float
    over: Literal["tissue", "tumour"]
    # Only ERLens writes these.
    digest: str
    # As they were typed, which one encoder allows in several ways.
    settings: str = field(compare=False)


def feature_path(typed: Path) -> Path:
    """Training knows these files by their ending, and a slip must not overwrite a slide."""
    if typed.suffix.lower() not in FEATURE_SUFFIXES:
        raise UserError(f"{typed.name} would not be known as a feature file. End its name in .h5.")
    return typed.expanduser()


def write_feature_file(embeddings: Embeddings, path: Path) -> None:
    import h5py

    size = {"patch_size_level0": embeddings.patch_size_level0}
    name = {"encoder": embeddings.spec.title}
    # Through a Python file, so that a full disk raises OSError as it does elsewhere.
    with replacing(path) as partial, partial.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.create_dataset("features", data=embeddings.features).attrs.update(name)
        file.create_dataset("coords", data=embeddings.coords).attrs.update(size)
        file["areas"], file["weights"] = embeddings.areas, embeddings.weights
        file.attrs.update(name | size)
        file.attrs.update(
            encoder_settings=embeddings.choice.model_dump_json(exclude_unset=True),
            encoder_digest=embeddings.digest,
            tile_size_um=embeddings.spec.field_microns,
            mpp=embeddings.mpp,
            tiles=embeddings.over,
            synthetic=embeddings.synthetic,
            erlens_version=VERSION,
        )


def read_features(path: Path) -> np.ndarray:
    with _opened(path) as (_, dataset):
        features = np.atleast_2d(np.squeeze(dataset[()])).astype(np.float32, copy=False)
    if features.ndim != 2 or not features.size or not np.isfinite(features).all():
        raise UserError(f"{path.name} holds no usable table of tiles by features.")
    return features


def read_factors(path: Path, name: Literal["areas", "weights"]) -> np.ndarray | float:
    """Another program's data set of that name may mean something else."""
    with _opened(path) as (file, _):
        return file[name][()] if "erlens_version" in file.attrs and name in file else 1.0


def read_coords(path: Path) -> tuple[np.ndarray, float] | None:
    """Each tile's x and y, and the usual step between them. Programs differ in their unit."""
    with _opened(path) as (file, _):
        coords = np.asarray(file.get("coords", ()), float)
    if coords.shape[1:] != (2,) or not np.isfinite(coords).all():
        return None
    steps = np.concatenate([np.diff(np.unique(along)) for along in coords.T])
    return (coords, float(np.median(steps))) if len(steps) else None


def is_synthetic(path: Path) -> bool:
    with _opened(path) as (file, _):
        return bool(file.attrs.get("synthetic"))


def read_origin(path: Path) -> Origin:
    with _opened(path) as (file, dataset):
        coords = file["coords"].attrs if "coords" in file else {}
        stated = {**coords, **dataset.attrs, **file.attrs}
        stated = {k: v.decode() if isinstance(v, bytes) else v for k, v in stated.items()}
        microns = stated.get("tile_size_um", stated.get("tile_size", 0))
        if not microns and (power := stated.get("target_magnification")):
            microns = stated.get("patch_size", 0) * _POWER_AT_ONE_MICRON / float(power)
        return Origin(
            width=next(size for size in (*dataset.shape[::-1], 0) if size != 1),
            encoder=str(stated.get("encoder") or stated.get("extractor") or ""),
            field_microns=float(microns),
            over="tumour" if stated.get("tiles") == "tumour" else "tissue",
            settings=str(stated.get("encoder_settings", "")),
            digest=str(stated.get("encoder_digest", "")),
        )


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    """CLAM and TRIDENT call the data set "features", and STAMP calls it "feats"."""
    import h5py

    try:
        with h5py.File(path) as file:
            yield file, file["features" if "features" in file else "feats"]
    except (OSError, KeyError, ValueError, TypeError) as error:
        raise UserError(f"{path.name} is not an HDF5 file with 'features' or 'feats'.") from error
