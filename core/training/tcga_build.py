"""What the TCGA build chooses for its user: its name, an encoder that works, and its cohort."""

from itertools import count

import numpy as np

from erlens.core.cohorts.cohort import stored_cohort
from erlens.core.progress import Progress
from erlens.core.sources import gdc, tcga, web
from erlens.core.store.encoders import encoder_choice, find_encoder
from erlens.core.store.models import library
from erlens.core.training.runs import Preset, find_run
from erlens.core.workspace import Workspace
from erlens.models.catalogue import CATALOGUE
from erlens.models.errors import UserError
from erlens.models.runtime import runner_for

BUILD: Preset = "tcga-quick"
NAME = "tcga"
TARGETS = ["eeres", "emt"]
# Fields of tumour from each slide.
TCGA_FIELDS = {"tcga-quick": 32, "tcga-full": 256}
# None is gated. Small pathology encoders come first, then a larger one from another publisher,
# then one trained on photographs, and last the one that needs no download.
ENCODERS = ("lunit-s16", "kaiko-vits16", "phikon", "dinov2-small", "starter")
GPU_ENCODER = "midnight"
# From the rehearsal on two cores, for a slide and for each of its fields with an 88 MB encoder.
_SLIDES, _SLIDE_SECONDS, _FIELD_SECONDS, _REHEARSED_MB = 1133, 0.2, 0.032, 88
_REHEARSED_MICRONS = 112
_SLIDE_MB, _FIELD_MB, _NETWORK_SHARE = 3, 0.23, 0.5
_LABELS_MB, _LABELS_MINUTES = 500, 3


class EncoderError(UserError):
    pass


def cost(encoder: str, fields: int, gpu: bool = False) -> tuple[int, int]:
    """Minutes and gigabytes, at 100 Mbit/s."""
    entry = CATALOGUE[encoder]
    # A larger field takes more tiles to find, and more bytes.
    size = max(entry.field_microns / _REHEARSED_MICRONS, 1) ** 2
    network = 0 if gpu else max(entry.megabytes / _REHEARSED_MB, 1)
    field_seconds = _FIELD_SECONDS * (_NETWORK_SHARE * network + (1 - _NETWORK_SHARE) * size)
    megabytes = _SLIDES * (_SLIDE_MB + fields * _FIELD_MB * size) + _LABELS_MB + entry.megabytes
    seconds = max(_SLIDES * (_SLIDE_SECONDS + fields * field_seconds), megabytes * 8 / 100)
    return 5 * round((seconds / 60 + _LABELS_MINUTES) / 5), round(megabytes / 1000)


def build_name(workspace: Workspace) -> str:
    """Of the build that is under way or finished, or else a name that is free."""

    def fits(name: str) -> bool:
        run = find_run(workspace, name)
        return run.request.preset == BUILD if run else not has_models(workspace, name)

    return next(filter(fits, (NAME + f"-{number}" * (number > 1) for number in count(1))))


def has_models(workspace: Workspace, name: str) -> bool:
    return bool(library(workspace).keys() & {name, *(f"{name}-{target}" for target in TARGETS)})


def next_encoder(failed: str) -> str:
    return ENCODERS[(ENCODERS.index(failed) + 1) % len(ENCODERS) if failed in ENCODERS else 0]


def working_encoder(
    workspace: Workspace, named: str | None, progress: Progress
) -> tuple[str, list[str]]:
    """The named one, or else the first that can be had, with why each earlier one could not."""
    reasons: list[str] = []
    for name in [named] if named else ENCODERS:
        try:
            _require_working(workspace, name, progress)
            return name, reasons
        except UserError as error:
            # A network that has gone is no reason to settle for a weaker encoder.
            require_online()
            reasons.append(f"The encoder {name} cannot be had. {error}")
    raise EncoderError(" ".join(reasons))


def require_online() -> None:
    web.require_reachable(gdc.api(), "The build needs the internet.")


def _require_working(workspace: Workspace, name: str, progress: Progress) -> None:
    progress(0, f"Fetching the encoder {name}")
    encoder = find_encoder(workspace, encoder_choice(name, {}), progress)
    progress(1, f"Checking the encoder {name}")
    side = encoder.spec.tile_px
    grey = np.full((1, side, side, 3), 128, np.uint8)
    if not np.isfinite(runner_for(encoder, "auto", workspace.cache)(grey)).all():
        raise UserError("It gives features that are not numbers.")


def cohort_name(workspace: Workspace) -> str:
    """A cohort of the user's own under the usual name is left alone."""
    names = (tcga.NAME + f" ({number})" * (number > 1) for number in count(1))
    return next(n for n in names if not (own := stored_cohort(workspace, n)) or own.about.slides)


def fetch_labels(workspace: Workspace, name: str, progress: Progress) -> None:
    cohort = stored_cohort(workspace, name)
    if not (cohort and cohort.about.expression):
        progress(0, "Listing the slides")
        web.patiently(
            lambda: tcga.fetch_job(workspace, tcga.plan(workspace, name).model_dump(), progress),
            lambda message: progress(0, message),
        )
