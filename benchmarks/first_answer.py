"""A large slide's provisional score: how soon the page has it, and how often its interval holds.

The heads are random. They give values that vary over real tissue, and score nothing.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.slides import large_slide
from benchmarks.stopwatch import until_shown
from benchmarks.timing import DATA
from erlens.core import jobs
from erlens.core.analysis.embeddings import Embedder
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.analysis.pooling import features_score, pooled_fields
from erlens.core.analysis.provisional import SAMPLING, provisional_score
from erlens.core.analysis.regions import UNCORRECTED
from erlens.core.slides.slide import Slide
from erlens.core.store.background import LOADING
from erlens.core.store.encoders import find_encoder
from erlens.core.store.models import activate, add_model, find_model
from erlens.core.store.slides import choose_folder
from erlens.core.training.heads import pooling_of, ranked_head
from erlens.core.workspace import Workspace
from erlens.models.encoder import EncoderChoice
from erlens.models.registry import Head, Model
from erlens.models.runtime import runner_for
from tests.browser.harness import browser_page, serving, settle, until
from tests.sources.virtual_slides import Tissue, VirtualSlide, annotated_fields

RUNS = 200


def run() -> Iterator[str]:
    workspace = Workspace()
    encoder = find_encoder(workspace, EncoderChoice(encoder="dinov2-small"))
    runner_for(encoder, "auto", workspace.cache)
    changes = {"name": "random", "encoder": encoder.spec, "synthetic": False}
    card = find_model(workspace, "practice-er-activity").card.model_copy(update=changes)
    weight = np.random.default_rng(0).normal(0, 0.03, 384).astype(np.float32)
    add_model(workspace, model := Model(card, encoder, Head(weight, 0)))
    activate(workspace, card.name)
    slides = {"100,000 x 80,000 of thin cores": large_slide(), "A mosaic": _mosaic(workspace)}
    for name, path in slides.items():
        yield f"{name}: {_on_the_page(workspace, path)}"
    for name, path in slides.items():
        for line in _coverage(workspace, path, model):
            yield f"{name}, {line}"


def _mosaic(workspace: Workspace) -> Path:
    """Solid tissue, a fifth of it tumour from many patients."""
    tissue, rng = Tissue(DATA, annotated_fields(DATA), 0), np.random.default_rng(0)
    path = workspace.root / "mosaic" / "slide.svs"
    path.parent.mkdir()
    path.write_bytes(VirtualSlide.of_size(tissue, 350_000_000, 0.2, np.zeros(2), rng)[:])
    return path


def _on_the_page(workspace: Workspace, path: Path) -> str:
    choose_folder(workspace, str(path.parent))
    jobs.forget(workspace, LOADING)
    with serving(workspace.root) as url, browser_page() as page:
        page.goto(url)
        until(page, lambda: (job := jobs.find(workspace, LOADING)) and job.state == "done")
        settle(page)
        button = page.get_by_role("button", name=path.name).first
        taken = until_shown(page, button, "[class*=st-key-provisional]")
        page.get_by_role("button", name="Cancel").click()
        settle(page)
    return f"the provisional score is on the page {taken:.1f} s after the click"


def _coverage(workspace: Workspace, path: Path, model: Model) -> Iterator[str]:
    slide, tumour = Slide.open(path), find_model(workspace, "starter-tumour")
    kept = path.with_name("kept")
    whole = analyse_slide(slide, {"tumour": tumour}, cache=workspace.cache, kept=kept)
    finder, embedder = (
        Embedder(slide, each.encoder, "auto", workspace.cache, kept) for each in (tumour, model)
    )
    pooled = pooled_fields(model.card.pooling, embedder.fields, whole.maps, tumour.card)
    features, areas = embedder.vectors(pooled)[1], embedder.fields.scanned_share()[pooled]
    for kind in ("linear", "attention"):
        held, widths = [], []
        for seed in range(RUNS):
            head = _random_head(features, kind, seed)
            card = model.card.model_copy(update={"pooling": pooling_of(head)})
            given = (whole.tissue, finder, tumour, embedder, Model(card, model.encoder, head))
            found = provisional_score(*given, UNCORRECTED, sampling=replace(SAMPLING, seed=seed))
            if found:
                final = features_score(card.pooling, head, features, areas)
                held.append(found.low <= final <= found.high)
                widths.append(found.high - found.low)
        yield (
            f"{whole.maps.tiles.sum():,} tiles, {kind} heads: {len(held)} of {RUNS} runs gave an "
            f"interval, {np.median(widths):.2f} wide; {np.mean(held):.1%} held the final score"
        )


def _random_head(features: np.ndarray, kind: str, seed: int) -> Head:
    """Its scores spread from 0 to 1 within the slide, which is more than a real head's do."""
    weight, direction = np.random.default_rng(seed).normal(size=(2, features.shape[1]))
    direction /= (features @ direction).std()
    hidden = np.append(direction, -(features @ direction).mean())[:, None]
    return ranked_head(weight, features, (hidden, np.array([1.5])) if kind == "attention" else None)
