"""Trains the starter models: measured with sites held out, then trained further on them too."""

from pathlib import Path

from erlens.core.progress import Progress, part_of
from erlens.core.training.starter import mes_epi, nucleus_checks, tumour_checks
from erlens.core.training.starter.fields import load_tumour_data
from erlens.core.training.starter.frozen import sections
from erlens.core.training.starter.steadiness import paraffin_changes
from erlens.core.training.starter.tumour import (
    ENCODER,
    FURTHER,
    NUCLEI,
    TUMOUR,
    new_network,
    train_network,
)
from erlens.core.training.starter.tumour_checks import HELD_OUT
from erlens.models.card import Measurement, ModelCard
from erlens.models.registry import Encoder, Head, Model

# Versions of the encoder's recipe that were scored on the test images, this one included.
VARIANTS_TRIED = 2
_LICENCE = "Weights: Apache-2.0, fine-tuned from timm's ImageNet weights."


def train_starters(folder: Path, steps: int, progress: Progress) -> list[Model]:
    data = load_tumour_data(folder, HELD_OUT)
    network = new_network(data, progress)
    train_network(network, data, NUCLEI, steps, part_of(progress, 0, 0.5))
    train_network(network, data, TUMOUR, steps, part_of(progress, 0.5, 0.74))
    trial, everything = network.trained(), load_tumour_data(folder, ())
    train_network(network, everything, FURTHER, steps, part_of(progress, 0.74, 0.82))
    progress(0.82, "Measuring, and fitting the Mes/Epi head")
    final = network.trained()
    return [describe_tumour(folder, trial, final), fit_mes_epi(folder, *final)]


def describe_tumour(
    folder: Path, trial: tuple[Encoder, Head], final: tuple[Encoder, Head]
) -> Model:
    held_out, shipped = (Model(_tumour_card([]), *weights) for weights in (trial, final))
    results = [
        *tumour_checks.on_held_out_sites(folder, held_out),
        *nucleus_checks.against_annotators(folder, held_out, HELD_OUT),
        *tumour_checks.on_frozen_section(folder, held_out),
        *tumour_checks.on_other_slides(folder, held_out, "sites held out"),
        *tumour_checks.on_other_slides(folder, shipped, "the shipped weights"),
    ]
    return Model(_tumour_card(results), *final)


def fit_mes_epi(folder: Path, encoder: Encoder, tumour: Head) -> Model:
    spots = mes_epi.load_spots(sections(folder), encoder)
    changes = paraffin_changes(folder, encoder)
    head = mes_epi.fit_mes_epi(spots, changes)
    results = [
        *mes_epi.on_held_out_patients(spots, changes, tumour),
        mes_epi.on_paraffin_patients(folder, encoder, head),
    ]
    return Model(_mes_epi_card(results), encoder, head)


def _tumour_card(performance: list[Measurement]) -> ModelCard:
    return ModelCard(
        name="starter-tumour",
        task="tumour",
        summary=(
            "Check it by eye: it can miss lobular carcinoma, and does not tell DCIS from invasion."
        ),
        encoder=ENCODER,
        classes=("not tumour", "tumour"),
        output="probability",
        population=(
            "Small fields from 99 ER-negative TCGA-BRCA patients, benign and malignant BreakHis "
            "fields, tiles of non-tumour tissue, and tumour nuclei pasted into stroma."
        ),
        credit=(
            "Data: NuCLS (Amgad et al. 2022, CC0), BreakHis (Spanhol et al. 2016, CC BY 4.0), "
            "BreastHistoNet (Apache-2.0). Tested on BCSS (Amgad et al. 2019, CC0) and a Pathology "
            "Atlas slide (MIT)."
        ),
        licence=_LICENCE,
        performance=tuple(performance),
        limits=(
            "It misses some scattered lobular cells, and sparse ones most. Draw "
            "such tumour by hand.",
            "It finds no tumour in the five frozen sections of her2st. Draw frozen tumour by hand.",
            "Doubtful fields move by about 0.1 with the sharpness of the scan.",
            "It was never shown DCIS or LCIS as such, and is likely to call both tumour.",
            "It has seen few low-grade or ER-positive tumours, and no treated "
            "tumour or lymph node.",
            "Plasma cells and macrophages resemble lobular cells; how often it "
            "confuses them is not known.",
            f"{VARIANTS_TRIED} versions of the recipe were scored on these test images, and the "
            "pasted cells were designed after looking at the biopsy. The figures are optimistic, "
            "the biopsy's most. Its boxes are model-labelled.",
        ),
    )


def _mes_epi_card(performance: list[Measurement]) -> ModelCard:
    return ModelCard(
        name="starter-mes-epi",
        task="mes_epi",
        summary=(
            "Learnt from only two patients, both ER-negative: a map to explore, not a "
            "patient's score."
        ),
        encoder=ENCODER,
        classes=("Epi", "Mes"),
        output="rank",
        population=(
            "The EMT score (Mak et al. 2016) of 100-micron spots on five frozen sections from two "
            "HER2-positive, ER-negative patients."
        ),
        credit=(
            "Data: her2st (Andersson et al. 2021, CC BY 4.0), "
            "BreakHis (Spanhol et al. 2016, CC BY 4.0)."
        ),
        licence=_LICENCE,
        performance=tuple(performance),
        limits=(
            "EMT markers largely reflect stroma, so Mes often means stroma-rich. The rows with the "
            "tumour map held fixed show what it adds to that map.",
            "It was never tested on paraffin sections or on ER-positive disease.",
            "Intervals resample blocks of spots within one patient, so they say nothing of how "
            "patients differ.",
            "Eight designs of head were scored on these same patients, across four encoders, so "
            "the figures are optimistic. The first design reached only r = 0.24 on patient B.",
            "Its level on a paraffin slide is arbitrary: two designs that tested alike gave one "
            "biopsy means of 0.84 and 0.32. Compare places within a slide, never two slides.",
        ),
    )
