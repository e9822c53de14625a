"""The encoders that a workspace has fetched. Once there, one needs neither torch nor a network."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock
from pydantic import ValidationError

from erlens.core.access import readable
from erlens.core.progress import Progress, silent
from erlens.core.workspace import Workspace
from erlens.models.catalogue import find_entry
from erlens.models.encoder import STARTER_ENCODER, EncoderChoice, EncoderSpec
from erlens.models.errors import UserError
from erlens.models.registry import (
    STARTER_FOLDER,
    Encoder,
    encoder_path,
    save_encoder,
    starter_encoder,
)
from erlens.models.storage import read_document, write_atomically

Choice = TypeVar("Choice", bound=EncoderChoice)


def encoder_choice(encoder: str, changes: Mapping[str, Any]) -> EncoderChoice:
    known = [name for name in EncoderChoice.model_fields if name != "encoder"]
    return checked_settings(EncoderChoice, "An encoder", known, {"encoder": encoder}, changes)


def checked_settings(
    kind: type[Choice],
    owner: str,
    known: Sequence[str],
    usual: Mapping[str, Any],
    changes: Mapping[str, Any],
) -> Choice:
    for name in changes.keys() - set(known):
        raise UserError(f"{owner} has no setting '{name}'. It has: {', '.join(known)}.")
    try:
        settings = kind.model_validate({**usual, **changes})
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(
            f"The setting '{problem['loc'][0]}' is not valid: {problem['msg']}."
        ) from error
    _require_readable(settings)
    return settings


def _require_readable(choice: EncoderChoice) -> None:
    """A served instance reads weights only from its own folders."""
    scheme, _, folder = choice.encoder.strip().partition(":")
    paths = [Path(choice.weights).expanduser()] * bool(choice.weights)
    if scheme.replace("_", "-") == "local-dir":
        paths += [Path(folder).expanduser(), *Path(folder).expanduser().glob("*")]
    for path in paths:
        readable(path)


def find_encoder(
    workspace: Workspace, choice: EncoderChoice, progress: Progress = silent
) -> Encoder:
    """Frozen, and fetched if need be."""
    _require_readable(choice)
    asked = choice.model_dump(include=set(EncoderChoice.model_fields), exclude_defaults=True)
    if (entry := find_entry(choice.encoder)) and entry.name == STARTER_ENCODER:
        if changed := asked.keys() - {"encoder"}:
            raise UserError(f"The starter encoder has no setting '{min(changed)}'. Leave it out.")
        return starter_encoder()
    key = hashlib.sha256(repr(asked).encode()).hexdigest()
    note = workspace.models / "encoders" / f"{key[:24]}.json"
    note.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(note.with_suffix(".lock")):
        # Files on this computer may have changed, so they are read each time.
        read = partial(read_document, kind=EncoderSpec)
        spec = None if choice.weights else workspace.intact(note, read)
        if spec and (held := held_encoder(workspace, spec, Encoder(spec, {}).digest)):
            return held
        from erlens.models.pretrained import pretrained_network

        spec, network = pretrained_network(choice, "frozen", progress)
        if spec.source is None:
            return Encoder(spec, network.weights())
        encoder = save_encoder(Encoder(spec, network.weights()), workspace.models)
        write_atomically(note, spec.model_dump_json())
    return encoder


def held_encoder(workspace: Workspace, spec: EncoderSpec, digest: str) -> Encoder | None:
    held = (Encoder(spec, encoder_path(f, digest)) for f in (STARTER_FOLDER, workspace.models))
    return next((e for e in held if e.is_stored and e.digest == digest), None)
