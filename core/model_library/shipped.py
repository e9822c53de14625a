"""The build in the starter folder: trained models whose encoder the user has yet to download."""

from itertools import count
from pathlib import Path

from erlens.core.model_library.importing import (
    NameTakenError,
    download_notice,
    import_models,
    with_held_encoders,
)
from erlens.core.progress import Progress
from erlens.core.store.models import activate_where_unchosen, library
from erlens.core.workspace import Workspace
from erlens.models.card import ModelCard
from erlens.models.errors import UserError
from erlens.models.exchange import SUFFIX, Bundle, unpack
from erlens.models.registry import STARTER_FOLDER


def shipped_build() -> Path | None:
    return min(STARTER_FOLDER.glob(f"[!.]*{SUFFIX}"), default=None)


def shipped_to_install(workspace: Workspace) -> list[ModelCard]:
    """The build's models that the workspace does not hold under any name."""
    if (path := shipped_build()) is None:
        return []
    held = {model.digest for model in library(workspace).values()}
    return [model.card for model in _bundle(path).models if model.digest not in held]


def shipped_notice(workspace: Workspace) -> str | None:
    """None where there is nothing to download."""
    if (path := shipped_build()) is None:
        return None
    return download_notice(with_held_encoders(workspace, path.name, _bundle(path).models))


def install_shipped_job(workspace: Workspace, progress: Progress) -> list[str]:
    """Returns the names of the models that it switched on. Run again, it finishes its work."""
    if (path := shipped_build()) is None:
        raise UserError("This ERLens comes with no trained models to install. Train or import one.")
    bundle = _bundle(path)
    for attempt in count(1):
        name = f"{bundle.name}-{attempt}" * (attempt > 1)
        try:
            import_models(workspace, path.name, path.read_bytes(), name, progress)
            break
        except NameTakenError:
            if not shipped_to_install(workspace):
                break
    cards = {model.digest: model.card for model in library(workspace).values()}
    return activate_where_unchosen(workspace, (cards[model.digest] for model in bundle.models))


def _bundle(path: Path) -> Bundle:
    return unpack(path.name, path.read_bytes())
