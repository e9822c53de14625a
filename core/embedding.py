"""A slide's embeddings on their own: of all its tissue, or of fields spread over its tumour."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np

from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.pooling import tissue_fields
from erlens.core.analysis.regions import UNCORRECTED, Corrections
from erlens.core.analysis.sampling import Sampling, sample_fields
from erlens.core.analysis.tissue import tissue_stage
from erlens.core.cohorts.cohort import RemoteFile
from erlens.core.progress import Progress, part_of
from erlens.core.slides.formats import fingerprint
from erlens.core.slides.slide import Slide
from erlens.core.slides.units import checked_mpp
from erlens.core.sources import web
from erlens.core.sources.remote_slide import remote_slide
from erlens.core.store.encoders import find_encoder
from erlens.core.store.feature_files import Embeddings
from erlens.core.store.models import active_models
from erlens.core.store.slides import find_record
from erlens.core.store.stages import kept_stages
from erlens.core.workspace import Workspace
from erlens.models.card import Pooling
from erlens.models.encoder import EncoderChoice
from erlens.models.errors import UserError


def embed_slide(
    workspace: Workspace,
    source: str,
    choice: EncoderChoice,
    tumour_fields: int | None,
    mpp: float | None,
    progress: Progress,
) -> Embeddings:
    """`source` is a path or a URL. The scale and corrections set in the dashboard apply."""
    with _opened(workspace, source, tumour_fields or 0) as (slide, kept, corrections):
        if mpp is not None:
            slide.mpp = checked_mpp(mpp, slide.longest_side)
        slide.known_mpp()
        encoder = find_encoder(workspace, choice, part_of(progress, 0, 0.05))
        tumour = active_models(workspace, slide.synthetic)["tumour"]
        specs = [encoder.spec, *[tumour.encoder.spec] * bool(tumour_fields)]
        _, maps, refusal = tissue_stage(slide, specs, corrections.tissue_threshold, kept)
        if refusal:
            raise UserError(f"{slide.name}: {refusal.reason}")
        embedder, start = Embedder(slide, encoder, cache=workspace.cache, kept=kept), 0.05
        fields = embedder.fields
        if tumour_fields:
            finder, start = Embedder(slide, tumour.encoder, cache=workspace.cache, kept=kept), 0.5
            # A file's whole tumour map is cheap and is kept, and gives every field one weight.
            sampling = Sampling(0 if _is_url(source) else None, tumour_fields, tumour_fields)
            step = part_of(progress, 0.05, start)
            weights = sample_fields(
                maps, finder, tumour, fields, Pooling(), sampling, corrections, step
            ).weights
        else:
            weights = tissue_fields(fields, maps).astype(float)
        places, features = embedder.vectors(weights > 0, part_of(progress, start, 1))
    if not len(places):
        raise UserError(
            f"No tumour was found in {slide.name}. Draw it on the Slide page."
            if tumour_fields
            else f"{slide.name} has too little readable tissue to fill a tile."
        )
    return Embeddings(
        features=features,
        coords=np.array(fields.corners(places)),
        areas=fields.scanned_share()[tuple(places.T)],
        weights=weights[tuple(places.T)],
        patch_size_level0=fields.side,
        mpp=maps.grid.mpp,
        over="tumour" if tumour_fields else "tissue",
        synthetic=slide.synthetic,
        choice=choice,
        spec=encoder.spec,
        digest=encoder.digest,
    )


def _is_url(source: str) -> bool:
    return source.lower().startswith(("http://", "https://"))


@contextmanager
def _opened(
    workspace: Workspace, source: str, sample: int
) -> Iterator[tuple[Slide, Path | None, Corrections]]:
    if _is_url(source):
        web.require_reachable(source, "Check the address and the connection.")
        name = Path(unquote(urlsplit(source).path)).name or "slide"
        file = RemoteFile(name=name, url=source, size=web.size_of(source))
        # Nothing is kept, as nothing shows that a URL will hold the same slide next time.
        with remote_slide(file, workspace.downloads, sample) as slide:
            yield slide, None, UNCORRECTED
        return
    path = Path(source).expanduser().absolute()
    slide, slide_id = Slide.open(path), fingerprint(path)
    if (record := find_record(workspace, slide_id)) and record.supplied_mpp:
        slide.mpp = checked_mpp(record.supplied_mpp)
    with kept_stages(workspace, slide_id) as kept:
        yield slide, kept, record or UNCORRECTED
