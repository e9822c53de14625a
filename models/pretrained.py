"""Builds a network from published weights. There is no falling back to random ones."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Literal

import numpy as np
import timm
from safetensors import SafetensorError
from torch import Tensor

from erlens.models import hub, transformers_format
from erlens.models.catalogue import find_entry
from erlens.models.encoder import TILE_MICRONS, EncoderChoice, EncoderSpec, HubFile
from erlens.models.errors import UserError
from erlens.models.networks import MISFITS, EncoderNetwork, build_backbone
from erlens.models.publication import Publication, publication_of
from erlens.models.registry import Encoder

# Frozen; or to be fine-tuned, on tiles or on squares of the whole slide.
Use = Literal["frozen", "tiles", "squares"]
# The scale at which a network that states none is shown tissue: 20x.
USUAL_MPP = 0.5
_SMALLEST_FIELD_MICRONS = 16


def pretrained_network(
    choice: EncoderChoice, use: Use, report: hub.Report, dropout: float = 0.0
) -> tuple[EncoderSpec, EncoderNetwork]:
    published = publication_of(choice, report)
    if choice.weights:
        path = Path(choice.weights).expanduser()
    elif published.location:
        path = published.location.weights(report)
    else:
        raise UserError(
            f"No pretrained weights for {published.name} are on Hugging Face. Give their file as "
            "the setting 'weights'."
        )
    report(1, f"Loading {published.name}")
    state = _read(path, published.name)
    try:
        spec = _specification(choice, published, use, state)
    except MISFITS as error:
        raise _misfit(path, published.architecture, error) from error
    if use == "frozen":
        spec = spec.model_copy(update={"source": _source(choice, published, path)})
    return spec, _loaded(spec, path, state, dropout)


def fetch_encoder(spec: EncoderSpec, weights: Path | None, report: hub.Report) -> Encoder:
    """The very encoder that a card names: from the hub, or from a copy of the same file."""
    source = spec.source
    assert source is not None
    path = weights or hub.download(source.repository, source.file, source.revision, report)
    report(1, f"Loading {spec.title}")
    if _sha256(path) != source.sha256:
        raise UserError(
            f"{path.name} is not the file of {source.repository} that this model learnt from. "
            "Get that file from its maker, and give it to erlens model import.",
            "--weights",
        )
    return Encoder(spec, _loaded(spec, path, _read(path, spec.title)).weights())


def _specification(
    choice: EncoderChoice, published: Publication, use: Use, state: Mapping[str, Tensor]
) -> EncoderSpec:
    about = timm.models.get_pretrained_cfg(published.architecture)
    arguments = published.arguments | _shape_arguments(state) | choice.encoder_arguments
    sized = bool(about and about.fixed_input_size)
    output = choice.tokens or published.output or ("default" if sized else None)
    if use != "frozen" or not (output or choice.field_microns):
        # One pass over a whole tile gives the fine map, and is what the papers fine-tune.
        output, microns = "grid", float(TILE_MICRONS)
        pixels = choice.input_px or round(microns / USUAL_MPP)
    else:
        pixels = choice.input_px or np.min(choice.encoder_arguments.get("img_size", 0)).item()
        pixels = pixels or published.input_px
        microns = choice.field_microns or published.field_microns or pixels * USUAL_MPP
    if microns < _SMALLEST_FIELD_MICRONS:
        raise UserError(f"A field of {microns:g} microns holds no tissue's pattern. Widen it.")
    arguments.pop("num_classes", None)
    if sized:
        arguments["img_size"] = pixels
    if use == "squares":
        arguments["num_classes"] = _classes(published.architecture, state)
        if sized or not arguments["num_classes"] or published.feature_level is not None:
            raise UserError(
                f"The ER paper's recipe needs a convolutional network with its classifier, such as "
                f"resnet101.tv2_in1k. {published.name} is not one."
            )
    own = choice.weights and not find_entry(choice.encoder)
    return EncoderSpec(
        architecture=published.architecture,
        # In one order, as the digest covers it.
        arguments=dict(sorted(arguments.items())),
        feature_level=published.feature_level,
        whole_slide=use == "squares",
        mpp=microns / pixels,
        tile_px=pixels,
        mean=choice.mean or published.normalisation[0],
        std=choice.std or published.normalisation[1],
        output=output or "default",
        norm_eps=published.norm_eps,
        name=f"{published.name} ({Path(choice.weights).name})" if own else published.name,
        licence=choice.licence or published.licence,
    )


def _shape_arguments(state: Mapping[str, Tensor]) -> dict[str, Any]:
    """What the weights themselves show, which a timm configuration has no way to say."""
    arguments = {}
    if transformers_format.is_transformers_format(state):
        state = transformers_format.renamed(state)
        arguments = transformers_format.shape_arguments(state)
    first, second = (state.get(f"blocks.0.mlp.fc{layer}.weight") for layer in (1, 2))
    if first is not None and second is not None and first.shape[0] == 2 * second.shape[1]:
        arguments |= {"mlp_layer": "SwiGLUPacked", "act_layer": "silu"}
    return arguments


def _source(choice: EncoderChoice, published: Publication, path: Path) -> HubFile | None:
    """A catalogue encoder is never passed on, even where its weights were given as a file."""
    location = published.location
    if not (location and location.repository) or choice.weights and not find_entry(choice.encoder):
        return None
    return HubFile(
        repository=location.repository,
        revision=location.revision if choice.weights else path.parent.name,
        file=location.weight_files[0] if choice.weights else path.name,
        size=path.stat().st_size,
        sha256=_sha256(path),
    )


def _read(path: Path, name: str) -> dict[str, Tensor]:
    try:
        # Only tensors are unpickled, so the file cannot run code.
        return timm.models.load_state_dict(str(path), weights_only=True)
    except (OSError, EOFError, SafetensorError, UnpicklingError, *MISFITS) as error:
        raise UserError(
            f"No pretrained weights for {name} could be read from {path}. Give a safetensors "
            "file, or a PyTorch file that holds only tensors."
        ) from error


def _loaded(
    spec: EncoderSpec, path: Path, state: Mapping[str, Tensor], dropout: float = 0.0
) -> EncoderNetwork:
    try:
        if transformers_format.is_transformers_format(state):
            backbone = build_backbone(spec, num_classes=0)
            patches = backbone.patch_embed.grid_size[0]
            backbone.load_state_dict(
                transformers_format.converted(transformers_format.renamed(state), patches)
            )
        else:
            # With another number of classes than the file's, timm would overlook missing layers.
            classes = _classes(spec.architecture, state)
            file = {"file": str(path), "num_classes": classes, "custom_load": False}
            backbone = build_backbone(
                spec, pretrained=True, pretrained_cfg_overlay=file, num_classes=classes
            )
        return EncoderNetwork(spec, backbone, dropout).eval()
    except MISFITS as error:
        raise _misfit(path, spec.architecture, error) from error


def _misfit(path: Path, architecture: str, error: Exception) -> UserError:
    return UserError(
        f"The weights in {path.name} do not fit {architecture}: "
        f"{' '.join(str(error).split())[:160]}. Check the name and 'encoder_arguments'."
    )


def _classes(architecture: str, state: Mapping[str, Tensor]) -> int:
    about = timm.models.get_pretrained_cfg(architecture)
    named = about and about.classifier
    weight = state.get(f"{named[0] if isinstance(named, tuple) else named}.weight")
    return len(weight) - (about.label_offset or 0) if about and weight is not None else 0


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
