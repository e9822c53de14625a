"""Trains the starter models with some sites held out, so that what is measured is shipped."""

from pathlib import Path

import numpy as np

from erlens.core.progress import Progress, part_of
from erlens.core.training.starter import mes_epi, nucleus_checks, tumour_checks
from erlens.core.training.starter.fields import load_tumour_data
from erlens.core.training.starter.frozen import sections
from erlens.core.training.starter.steadiness import paraffin_changes
from erlens.core.training.starter.tumour import ENCODER, STAGES, new_network, train_network
from erlens.core.training.starter.tumour_checks import HELD_OUT
from erlens.models.card import Measurement, ModelCard
from erlens.models.registry import Encoder, Head, Model

_LICENCE = "Weights: Apache-2.0, fine-tuned from timm's ImageNet weights."


def train_starters(folder: Path, steps: int, progress: Progress) -> list[Model]:
    data = load_tumour_data(folder, HELD_OUT)
    network = new_network(data, progress)
    ends = 0.85 * np.cumsum([0, *(stage.share for stage in STAGES)]) / sum(s.share for s in STAGES)
    for stage, start, end in zip(STAGES, ends, ends[1:], strict=False):
        train_network(network, data, stage, steps, part_of(progress, start, end))
    progress(ends[-1], "Measuring, and fitting the Mes/Epi head")
    trained = network.trained()
    return [describe_tumour(folder, *trained), fit_mes_epi(folder, *trained)]


def describe_tumour(folder: Path, encoder: Encoder, head: Head) -> Model:
    model = Model(_tumour_card([]), encoder, head)
    results = [
        *tumour_checks.on_held_out_sites(folder, model),
        *nucleus_checks.against_annotators(folder, model, HELD_OUT),
        *tumour_checks.on_frozen_section(folder, model),
        *tumour_checks.on_other_slides(folder, model),
    ]
    return Model(_tumour_card(results), encoder, head)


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
        summary="Check it by eye: it can take normal lobules, DCIS or LCIS for invasive tumour.",
        encoder=ENCODER,
        classes=("not tumour", "tumour"),
        output="probability",
        population=(
            "Small TCGA-BRCA fields with marked nuclei (ER-positive and lobular ones among them), "
            "benign and malignant BreakHis fields, tiles of non-tumour tissue, one frozen section, "
            "and tumour nuclei pasted into stroma."
        ),
        credit=(
            "Data: BRCA-M2C (Abousamra et al. 2021, BSD-3-Clause), NuCLS (Amgad et al. 2022, CC0), "
            "BreakHis (Spanhol et al. 2016, CC BY 4.0), her2st (Andersson et al. 2021, CC BY 4.0), "
            "BreastHistoNet (Apache-2.0). Tested on BCSS (Amgad et al. 2019, CC0) and a Pathology "
            "Atlas slide (MIT)."
        ),
        licence=_LICENCE,
        performance=tuple(performance),
        limits=(
            "It misses sparse tumour cells, and foci under about 0.01 mm². Draw those by hand.",
            "It misses most tumour in frozen sections and microscope photographs. Draw it by hand.",
            "Normal lobules were tested on one picture. Its map wavers over them, and only the "
            "outline's rule leaves them out. Benign epithelial nuclei are marked as tumour.",
            "It was never shown DCIS or LCIS as such, and is likely to call both tumour.",
            "It has seen no treated tumour and no lymph node. Plasma cells count as lymphocytes.",
            "The annotators marked nuclei and drew no outline: theirs is drawn around their tumour "
            "nuclei by the same rule. Their fields are 250 microns wide, so no measurement has "
            "been checked on a whole slide.",
            "Five networks, two other heads and a dozen rules for the outline were scored on these "
            "test images, and the pasted cells were designed after looking at the biopsy. The "
            "figures are optimistic, the lobules' and the biopsy's most. Its boxes are "
            "model-labelled.",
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
            "BRCA-M2C (Abousamra et al. 2021, BSD-3-Clause)."
        ),
        licence=_LICENCE,
        performance=tuple(performance),
        limits=(
            "EMT markers largely reflect stroma, so Mes often means stroma-rich. The rows with the "
            "tumour map held fixed show what it adds to that map.",
            "Its one test on paraffin and ER-positive disease is weak: a single small field for "
            "each patient. The encoder had seen many of those fields, though not their EMT scores, "
            "and the head was steadied on them.",
            "The encoder learnt where patient B's tumour is, so B is held out only from the head.",
            "Intervals resample blocks of spots within one patient, so they say nothing of how "
            "patients differ.",
            "Fifteen designs of head were scored on these same patients, across five encoders, so "
            "the figures are optimistic.",
            "Its level on a paraffin slide is arbitrary: two designs that tested alike gave one "
            "biopsy means of 0.84 and 0.32. Compare places within a slide, never two slides.",
        ),
    )
