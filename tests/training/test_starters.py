import numpy as np
import pytest
import torch

from erlens.commands.root import run
from erlens.core.analysis.nuclei import Nuclei
from erlens.core.progress import silent
from erlens.core.survival.risk_model import RiskModel
from erlens.core.training.loop import fit, one_cycle
from erlens.core.training.metrics import auc, correlation, with_interval
from erlens.core.training.starter import mes_epi
from erlens.core.training.starter.annotated import annotated_fields
from erlens.core.training.starter.fields import UNKNOWN, YES, load_tumour_data
from erlens.core.training.starter.frozen import sections, tumour_spots
from erlens.core.training.starter.mosaics import mosaic
from erlens.core.training.starter.nucleus_checks import against_annotators, matches
from erlens.core.training.starter.steadiness import paraffin_changes
from erlens.core.training.starter.tumour import STAGES, StarterNetwork, train_network
from erlens.core.training.starter.tumour_checks import HELD_OUT, on_other_slides
from erlens.models.networks import load_network
from erlens.models.registry import load_models, starter_encoder
from erlens.models.storage import read_document


def test_the_shipped_tumour_model_does_what_its_card_says(data, real_models):
    model = real_models["tumour"]
    stated = {(m.what, m.metric): m.value for m in model.card.performance}
    found = on_other_slides(data, model)
    lobules, tumour, stroma, lymphocytes = (m.value for m in found)
    assert (lobules < 0.05, tumour >= 0.9, stroma < 0.02, lymphocytes < 0.1) == (True,) * 4
    assert [m.value for m in found] == pytest.approx(
        [stated[m.what, m.metric] for m in found], abs=0.02
    )


def test_the_shipped_weights_find_the_nuclei_that_they_learnt_from(data, real_models):
    """Through the whole pipeline, so a slip in positions or kinds shows. It is no held-out test."""
    found, named, *_ = against_annotators(data, real_models["tumour"], ["AC"])
    assert (found.value > 0.78, named.value > 0.6) == (True, True)


def test_a_match_is_one_to_one_and_within_six_pixels():
    def at(*xs):
        return Nuclei(np.array(xs), np.zeros(len(xs)), np.zeros(len(xs)))

    # Nearest first would pair 5 with 4, and leave 10 and 0 with nothing.
    assert matches(at(5, 10), at(0, 4)) == 2
    assert [matches(at(0, 1), at(0)), matches(at(0), at(7)), matches(at(), at(0))] == [1, 0, 0]


@pytest.mark.slow
def test_mes_epi_holds_on_the_other_patient(data, real_models):
    """With one section of each patient, where the card's figures have five in all."""
    model = real_models["mes_epi"]
    results = mes_epi.on_held_out_patients(
        mes_epi.load_spots(sections(data)[:2], model.encoder),
        paraffin_changes(data, model.encoder),
        real_models["tumour"].head,
    )
    assert min(m.interval[0] for m in results if m.chance is not None) > 0
    paraffin = mes_epi.on_paraffin_patients(data, model.encoder, model.head)
    assert paraffin.value == pytest.approx(model.card.performance[-1].value, abs=0.005)


@pytest.mark.slow
def test_the_practice_models_can_be_rebuilt(tmp_path):
    assert run(["starters", "practice", "--out", str(tmp_path / "out")]) == 0
    models = load_models([tmp_path / "out"])
    assert [model.card.evidence for model in models.values()] == ["patient"] * 2
    risk = read_document(tmp_path / "out" / "risk" / "practice-risk.json", RiskModel)
    assert risk.activity.source.digest == models["practice-er-activity"].digest


def test_held_out_sites_reach_no_training_picture(data):
    sets = [annotated_fields(data, name) for name in ("brca_m2c", "nucls")]
    others = tuple({field.site for fields in sets for field in fields} - {"AC"} | {"C"})
    assert set(HELD_OUT) < set(others)
    loaded = load_tumour_data(data, others)
    images = {id(field.image) for field in (*loaded.brca_m2c, *loaded.nucls)}
    assert len(images) == sum(field.site == "AC" for fields in sets for field in fields)
    assert {id(image) for cells in loaded.cells.values() for image, _, _ in cells} <= images
    assert len(loaded.frozen) == len(tumour_spots(data / "her2st" / "B4.jpg"))
    rng = np.random.default_rng(0)
    labels = np.stack([mosaic(loaded, STAGES[0].whole, rng)[1][..., 0] for _ in range(40)])
    assert 0.1 < (labels[labels != UNKNOWN] > YES / 2).mean() < 0.6


def test_the_starter_network_trains_its_encoder_decoder_and_head(data):
    fields = load_tumour_data(
        data, tuple({f.site for f in annotated_fields(data, "nucls")} | {"C"})
    )
    fields.nucls[:] = fields.stroma[:] = fields.brca_m2c
    network = StarterNetwork(load_network(starter_encoder()))
    before, _ = network.trained()
    train_network(network, fields, STAGES[0], 4, silent)
    after, head = network.trained()
    moved = {n.split(".")[0] for n, w in after.tensors.items() if (w != before.tensors[n]).any()}
    assert (moved, head.weight.any()) == ({"backbone", "decoder"}, True)


def test_the_loop_learns():
    torch.manual_seed(0)
    line, x = torch.nn.Linear(1, 1), torch.linspace(-1, 1, 50)[:, None]
    fit(line, lambda step: ((line(x) - 3 * x) ** 2).mean(), 300, one_cycle(line, 300, 0.1, 0))
    assert line.weight.item() == pytest.approx(3, abs=0.1)


def test_metrics():
    assert auc(np.array([0, 0, 1, 1]), np.array([1, 2, 2, 3])) == 0.875
    rng = np.random.default_rng(0)
    depth, a, b = rng.normal(size=(3, 2000))
    assert correlation(a + 3 * depth, b + 3 * depth) > 0.85
    assert abs(correlation(a + 3 * depth, b + 3 * depth, depth)) < 0.06
    copies, patients = a[:20].repeat(100), np.arange(20).repeat(100)
    by_patient, by_row = (
        np.ptp(with_interval(np.mean, groups, copies)[1]) for groups in (patients, np.arange(2000))
    )
    assert by_patient > 7 * by_row
