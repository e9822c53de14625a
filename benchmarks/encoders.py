"""Embedding the biopsy with a ViT-S against LazySlide, and a further head on stored embeddings."""

import shutil
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from subprocess import run as run_command

import numpy as np

import erlens
from benchmarks.other_programs import best_setting, run_peer
from benchmarks.slides import BIOPSY, large_slide
from benchmarks.timing import seconds
from erlens.core.store.encoders import find_encoder
from erlens.core.store.models import add_model, find_model
from erlens.core.workspace import Workspace
from erlens.models.devices import best_device, cores
from erlens.models.encoder import EncoderChoice
from erlens.models.registry import Head, Model

# LazySlide has no loader for the format of dinov2-small, so both take timm's copy of its weights.
NETWORK = "vit_small_patch14_dinov2.lvd142m"


def run() -> Iterator[str]:
    yield from _against_lazyslide()
    yield from _further_heads()


def _against_lazyslide() -> Iterator[str]:
    workspace = Workspace()
    file = workspace.root / "biopsy.h5"

    def embed() -> None:
        shutil.rmtree(workspace.stages, ignore_errors=True)
        erlens.embed(BIOPSY, encoder=NETWORK, settings={"input_px": 224}).save(file)

    embed()
    lazyslide = partial(run_peer, "lazyslide", BIOPSY, file)
    gpu = best_device() != "cpu"
    choices = (
        (32, 64, 256) if gpu else (4, 1, 8, 32),
        sorted({0, 1, cores()}),
        ("bf16", "float32"),
        ("eager", "compiled"),
        ("openslide", "tiffslide"),
    )
    setting, tried = best_setting(choices, partial(lazyslide, 1 if gpu else 7))
    yield f"LazySlide's best of {tried} (batch, workers, precision, mode, reader): {setting}"
    ours = seconds(embed, 1)
    for name, chosen in (("best", setting), ("default", "32,0,float32,eager,openslide")):
        theirs, tiles, cosine = lazyslide(1, chosen)[chosen]
        yield (
            f"{tiles} tiles: {ours:.1f} s with finding the tissue; LazySlide's {name} settings "
            f"{theirs:.1f} s; {theirs / ours:.2f}x; median cosine between them {cosine:.4f}"
        )


def _further_heads() -> Iterator[str]:
    """The heads are random, and only for timing."""
    workspace = Workspace()
    encoder = find_encoder(workspace, EncoderChoice(encoder="dinov2-small"))
    card = find_model(workspace, "starter-mes-epi").card
    names = [f"random-{number}" for number in range(5)]
    for number, name in enumerate(names):
        head = Head(np.random.default_rng(number).normal(0, 0.01, 384).astype(np.float32), 0)
        own = card.model_copy(update={"name": name, "encoder": encoder.spec})
        add_model(workspace, Model(own, encoder, head))
    for title, path in (("biopsy", BIOPSY), ("large slide", large_slide())):
        first, *further = (
            seconds(partial(erlens.analyse, path, model=name), 1) for name in names[:-1]
        )
        command = [sys.executable, "-m", "erlens.cli", "analyse", str(path), "--model", names[-1]]
        out = ["--out", str(workspace.root / "out")]
        typed = seconds(partial(run_command, command + out, check=True, capture_output=True), 1)
        yield (
            f"The {title} with a head on dinov2-small: {first:.1f} s; a further head "
            f"{statistics.median(further):.3f} s, or {typed:.1f} s as a command with its files"
        )
