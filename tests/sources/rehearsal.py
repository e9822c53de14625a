"""TCGA-BRCA for a rehearsal of the build: its real patients and slide list, with planted labels.

The slides are mosaics. A patient's EMT and ER-response genes follow the stromal and lymphocyte
shares of the nuclei in their slides' tumour, so both labels reach the build through expression.
"""

import numpy as np
import pandas as pd

from erlens.core.molecular.gene_sets import eeres, emt
from tests.sources.services import real_expression, real_manifest
from tests.sources.virtual_slides import JPEG_2000, SHARES, Tissue, VirtualSlide, annotated_fields

# Of every request for a file.
FAULT_RATES = {429: 0.002, "drop": 0.001, "stall": 0.0001}
_JPEG_2000_SHARE = 48 / 1133
_WITHOUT_SCALE = r"TCGA-OL-A5R[WXYZ]"


def diagnostic_slides(data):
    manifest = real_manifest(data)
    slides = manifest[manifest["file_name"].str.match(r"[^.]*-DX")]
    return slides.assign(patient=slides["file_name"].str[:12], site=slides["file_name"].str[5:7])


def add_rehearsal(services, data, slides, stains=2):
    """Returns a row for each slide, with its truth.

    Each site has one stain, and the fields of one `source`: two sets that share no hospital.
    The last slide is cut short on the server.
    """
    rng, fields = np.random.default_rng(0), annotated_fields(data)
    sources = [fields[fields["hospital"] != "A8"], fields[fields["hospital"] == "A8"]]
    tissues = [Tissue(data, sources[number % 2], number) for number in range(2 * stains)]
    in_jpeg_2000 = Tissue(data, sources[0], 0, JPEG_2000)
    by_size = slides["site"].value_counts().index
    slides = slides.assign(look=slides["site"].map(by_size.get_loc) % len(tissues))
    first_look = slides.index[slides["look"] == 0]
    chosen = rng.choice(first_look, max(1, round(_JPEG_2000_SHARE * len(slides))), False)
    slides = slides.assign(
        source=slides["look"] % 2,
        jpeg_2000=slides.index.isin(chosen),
        no_scale=slides["file_name"].str.match(_WITHOUT_SCALE),
        tumour_share=rng.uniform(0.05, 0.6, len(slides)),
    )
    leanings, shares = {p: rng.normal(size=2) for p in slides["patient"].unique()}, []
    for row in slides.itertuples():
        tissue = in_jpeg_2000 if row.jpeg_2000 else tissues[row.look]
        slide = VirtualSlide.of_size(
            tissue, row.file_size, row.tumour_share, leanings[row.patient], rng
        )
        slide.mpp = None if row.no_scale else slide.mpp
        services.files[f"/data/{row.file_id}"] = slide
        shares.append(slide.shares)
    slide.size //= 2
    slides[SHARES] = shares
    services.slides += slides[["file_id", "file_name", "md5sum", "file_size"]].to_dict("records")
    services.add_real_patients(data)
    services.add_archive(_expression(data, slides.groupby("patient")[SHARES].mean(), rng))
    return slides


def _expression(data, truth, rng):
    """Real genes at their real levels and spread, with the two signatures moved by the truth."""
    real = np.log2(real_expression(data) + 1)
    noise = rng.normal(size=(len(real), len(truth))) * real.std(axis=1).to_numpy()[:, None]
    log2 = pd.DataFrame(real.mean(axis=1).to_numpy()[:, None] + noise, real.index, truth.index)
    stromal, lymphocyte = ((truth - truth.mean()) / truth.std()).to_numpy().T
    for genes, shift in ((emt().up, stromal), (emt().down, -stromal), (eeres().up, lymphocyte)):
        log2.loc[log2.index.isin(genes)] += 0.7 * shift
    return (2 ** log2.clip(lower=0) - 1).add_suffix("-01")
