"""What training takes from real tissue."""

import numpy as np

from erlens.core.analysis.pooling import features_score
from erlens.core.analysis.regions import Region
from erlens.core.analysis.scores import score
from erlens.core.progress import silent
from erlens.core.slides.slide import Slide
from erlens.core.store.analyses import stored_or_analysed
from erlens.core.store.corrections import edit_regions, set_mpp
from erlens.core.store.slides import add_slide, load_record
from erlens.core.training.bags import collect_bags
from erlens.core.training.dataset import Input
from erlens.core.training.extraction import Extraction
from erlens.core.training.heads import Learners, fit_patient_heads
from erlens.models.card import Pooling
from erlens.models.registry import starter_encoder
from erlens.models.runtime import runner_for
from tests.sources.virtual_slides import annotated_fields


def bags_of(workspace, paths, pooling=Pooling(), tiles=0, mpp=0):  # noqa: B008
    wanted = Extraction(pooling, starter_encoder(), tiles, mpp)
    return collect_bags(workspace, [Input(path, path.stem) for path in paths], wanted, silent)[0]


def test_the_biopsy_is_not_dropped_when_few_tiles_are_read(workspace, biopsy):
    assert bags_of(workspace, [biopsy], tiles=12)[0].size >= 4


def test_drawn_regions_and_a_supplied_scale_count(workspace, data, real_models):
    path = data / "bcss" / "TCGA-A2-A0D2.jpg"
    set_mpp(workspace, (record := add_slide(workspace, path)).id, 0.5)
    (before,) = bags_of(workspace, [path])
    everything = Region(kind="tumour", points=((0, 0), (1792, 0), (1792, 1280), (0, 1280)))
    corner = Region(kind="exclude", points=((0, 0), (500, 0), (500, 500), (0, 500)))
    edit_regions(workspace, record.id, [everything, corner])
    record, (bag,) = load_record(workspace, record.id), bags_of(workspace, [path])
    shown = score(stored_or_analysed(workspace, record, real_models), record)
    assert before.size != bag.size == shown.tumour_tiles
    learnt = features_score(Pooling(), real_models["mes_epi"].head, bag.features(), bag.areas())
    assert abs(learnt - shown.scores["mes_epi"]) < 1e-5


def test_a_head_learns_to_ignore_stain_compression_and_rotation(workspace, data):
    fields = annotated_fields(data)
    paths = [data / "brca_m2c" / f"{name}.jpg" for name in fields.index]
    bags = bags_of(workspace, paths[::3] + paths[1::3], Pooling(over="tissue"), mpp=0.5)
    value = fields.loc[[bag.patient for bag in bags], "stromal"].to_numpy()
    everyone = np.arange(len(bags))
    given = (lambda at: bags[at].features(), value, value > 0.2, everyone)
    plain, steady = (
        fit_patient_heads(Learners(*given, changes), [everyone], "linear", 0)[0].head
        for changes in ((), [bag.changes() for bag in bags])
    )
    unseen = np.stack([Slide.open(path).read(0, 0, 1, 512, 512) for path in paths[2::3]])
    darker = np.rot90((255 * (unseen / 255) ** 1.4).astype(np.uint8), axes=(1, 2))
    runner = runner_for(starter_encoder(), "auto", workspace.cache)
    first, second = (runner(np.ascontiguousarray(v)).mean(axis=(1, 2)) for v in (unseen, darker))
    moved = [np.abs(head(first) - head(second)).mean() for head in (plain, steady)]
    assert moved[1] < 0.9 * moved[0]
    assert np.corrcoef(steady(first), fields["stromal"][2::3])[0, 1] > 0.7
