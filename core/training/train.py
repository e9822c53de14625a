"""Runs a recipe from its inputs to evaluated, saved models. Run again, it resumes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from erlens.core.analysis.maps import sigmoid
from erlens.core.analysis.pooling import features_score
from erlens.core.progress import Progress, part_of
from erlens.core.store.encoders import find_encoder, held_encoder
from erlens.core.store.models import activate_where_unchosen, find_model
from erlens.core.training import runs
from erlens.core.training.bags import Bag, collect_bags, whole_tiles
from erlens.core.training.check import Check, check
from erlens.core.training.dataset import Target
from erlens.core.training.evaluation import Scored, measure
from erlens.core.training.extraction import Extraction
from erlens.core.training.heads import Learners, calibrate, fit_patient_heads, pooling_of
from erlens.core.training.interim import interim_writer
from erlens.core.training.metrics import auc
from erlens.core.training.outcome import Evaluation
from erlens.core.training.publishing import Learnt, publish, publish_tumour
from erlens.core.training.recipes import Settings
from erlens.core.training.tumour_labels import tumour_bags
from erlens.core.workspace import Workspace
from erlens.models.card import Pooling
from erlens.models.encoder import FEATURE_FILES, TILE_MICRONS, EncoderSpec
from erlens.models.errors import UserError
from erlens.models.registry import Encoder

if TYPE_CHECKING:
    from erlens.models.networks import EncoderNetwork
    from erlens.models.pretrained import Use

# Of a run's time, what goes on the first reading of its inputs.
_SLIDES_SHARE, _FILES_SHARE = 0.96, 0.2
_UNKNOWN_ENCODER = Encoder(
    EncoderSpec(
        architecture=FEATURE_FILES,
        mpp=1,
        tile_px=TILE_MICRONS,
        mean=(0, 0, 0),
        std=(1, 1, 1),
        licence="that of the features",
    ),
    {},
)


def train_job(
    workspace: Workspace, request: dict[str, Any], progress: Progress, scheduler: str | None = None
) -> dict[str, Any]:
    checked = replace(check(workspace, runs.Request(**request)), scheduler=scheduler)
    asked = checked.request
    with runs.training_lock(workspace, asked.name):
        run = runs.begin(workspace, asked)
        recipe = {"features": _on_features, "tumour-filter": _tumour_filter}.get(
            asked.recipe, _on_pictures
        )
        run.outcomes = list(recipe(workspace, checked, run.skipped, progress))
        if asked.preset:
            proven = (outcome.model for outcome in run.outcomes if outcome.evidence == "patient")
            activate_where_unchosen(workspace, (find_model(workspace, n).card for n in proven))
        runs.save_run(workspace, run)
    (runs.run_folder(workspace, asked.name) / "checkpoint.pt").unlink(missing_ok=True)
    return run.model_dump(mode="json", include={"outcomes", "skipped"})


def _pretrained(
    settings: Settings, use: "Use", progress: Progress
) -> tuple[EncoderSpec, "EncoderNetwork"]:
    import torch

    from erlens.models.pretrained import pretrained_network

    torch.manual_seed(settings.seed)
    return pretrained_network(settings, use, part_of(progress, 0, 0), settings.dropout)


def _frozen_encoder(workspace: Workspace, checked: Check, progress: Progress) -> Encoder:
    choice, origin = checked.choice, checked.origin
    if choice is None:
        return _UNKNOWN_ENCODER
    encoder = find_encoder(workspace, choice, part_of(progress, 0, 0))
    if origin:
        from erlens.models.networks import load_network

        # Files from the starter encoder of an earlier release, which had no decoder.
        earlier = encoder.spec.model_copy(update={"nuclei": False})
        encoder = held_encoder(workspace, earlier, origin.digest) or encoder
        width = load_network(encoder).channels
        if width != origin.width or origin.digest not in ("", encoder.digest):
            raise UserError(
                f"The files, with {origin.width:,} features a tile, were not made by "
                f"{encoder.spec.title} as it is set here, which gives {width:,}. Check 'encoder'."
            )
    return encoder


def _on_features(
    workspace: Workspace, checked: Check, skipped: dict[str, str], progress: Progress
) -> Iterator[runs.Outcome]:
    settings, notes = checked.request.settings, []
    try:
        encoder = _frozen_encoder(workspace, checked, progress)
    except UserError as error:
        # The files are enough to train on, unless the user asked for their encoder.
        if not checked.from_feature_files or "encoder" in checked.request.changes:
            raise
        encoder, notes = _UNKNOWN_ENCODER, [f"The model cannot read a slide. {error}"]
    wanted = Extraction(Pooling(), encoder, settings.tiles, settings.mpp, settings.tumour_tiles)
    reading = _FILES_SHARE if checked.from_feature_files else _SLIDES_SHARE
    bags, unread = collect_bags(
        workspace,
        checked.inputs,
        wanted,
        part_of(progress, 0, reading),
        checked.scheduler,
        interim_writer(workspace, checked),
    )
    skipped |= unread
    fitting = part_of(progress, reading, 1)
    for index, (name, target) in enumerate(checked.targets.items()):
        step = part_of(fitting, *((index + end) / len(checked.targets) for end in (0, 1)))
        labelled = [bag for bag in bags if bag.patient in target.value.index]
        learnt = _cross_validate(checked, target, labelled, encoder, step)
        outcome = publish(workspace, checked, name, learnt)
        outcome.notes += notes
        yield outcome


def _cross_validate(
    checked: Check, target: Target, bags: list[Bag], encoder: Encoder, progress: Progress
) -> Learnt:
    settings, folds = checked.request.settings, checked.folds([bag.patient for bag in bags])
    patients, fold_of = folds.fold.index, folds.fold.to_numpy()
    slides: dict[str, list[Bag]] = {}
    for bag in bags:
        slides.setdefault(bag.patient, []).append(bag)
    value, label, groups = (
        series.reindex(patients).to_numpy() for series in (target.value, target.label, folds.group)
    )
    changes = [] if checked.from_feature_files else [slides[p][-1].changes() for p in patients]
    learners = Learners(lambda at: whole_tiles(slides[patients[at]]), value, label, groups, changes)
    subsets = [np.flatnonzero(fold_of != fold) for fold in range(folds.count)]
    subsets += [np.arange(len(patients))] * folds.cross_validated

    def step(fraction: float, message: str) -> None:
        progress(0.8 * fraction, f"{target.column}: {message.lower()}")

    fitted = fit_patient_heads(learners, subsets, settings.head, settings.seed, step)
    scored, over = [], checked.origin.over if checked.origin else "tumour"
    for fold in range(folds.count):
        progress(0.8 + 0.2 * fold / folds.count, f"{target.column}: testing fold {fold + 1}")
        head, calibration, _ = fitted[fold]
        scored += [
            Scored.of(bag, bag.features(), head, pooling_of(head, over), calibration, fold)
            for bag in bags
            if folds.fold[bag.patient] == fold
        ]
    head, calibration, kind = fitted[-1]
    method = "an attention head" if kind == "attention" else "a linear head"
    learnt_from = list(patients[subsets[-1]])
    return Learnt(
        encoder, head, pooling_of(head, over), calibration, method, learnt_from, folds, scored
    )


def _on_pictures(
    workspace: Workspace, checked: Check, skipped: dict[str, str], progress: Progress
) -> Iterator[runs.Outcome]:
    from erlens.core.training.fine_tuning import fine_tune, picture_features

    settings, on_squares = checked.request.settings, checked.request.recipe == "er-paper"
    ((name, target),) = checked.targets.items()
    spec, network = _pretrained(settings, "squares" if on_squares else "tiles", progress)
    pooling = Pooling(over="squares" if on_squares else "tumour")
    wanted = Extraction(pooling, spec.tile_px, settings.tiles, settings.mpp)
    bags, unread = collect_bags(
        workspace, checked.inputs, wanted, part_of(progress, 0, 0.2), checked.scheduler
    )
    skipped |= unread
    folds = checked.folds([bag.patient for bag in bags])
    label = target.label.dropna()
    learners = [bag for bag in bags if folds.fold[bag.patient] < 0 and bag.patient in label.index]
    examples = [
        (bag, index, int(label[bag.patient])) for bag in learners for index in range(bag.size)
    ]
    _require_both_classes(examples)
    folder = runs.run_folder(workspace, checked.request.name)
    encoder, head = fine_tune(
        spec, network, examples, settings, folder, part_of(progress, 0.2, 0.9)
    )
    # As in the papers, the threshold is fixed on the training set.
    own = picture_features(encoder, learners, part_of(progress, 0.9, 0.95))
    own_scores = np.array([features_score(pooling, head, features) for features in own])
    calibration = calibrate(own_scores, label[[bag.patient for bag in learners]].to_numpy())
    # The stored pictures are JPEG, so held-out slides are read again as an analysis reads them.
    names = {bag.name for bag in bags if folds.fold[bag.patient] == 0}
    held_out, unread = collect_bags(
        workspace,
        [item for item in checked.inputs if item.name in names],
        replace(wanted, encoder=encoder),
        part_of(progress, 0.95, 1),
        checked.scheduler,
    )
    skipped |= unread
    scored = [Scored.of(bag, bag.features(), head, pooling, calibration) for bag in held_out]
    learnt = Learnt(
        encoder,
        head,
        pooling,
        calibration,
        "a fine-tuned network",
        [bag.patient for bag in learners],
        folds,
        scored,
    )
    yield publish(workspace, checked, name, learnt)


def _tumour_filter(
    workspace: Workspace, checked: Check, skipped: dict[str, str], progress: Progress
) -> Iterator[runs.Outcome]:
    from erlens.core.training.fine_tuning import fine_tune, picture_features

    settings = checked.request.settings
    spec, network = _pretrained(settings, "tiles", progress)
    bags, labels, unread = tumour_bags(
        workspace, checked.inputs, spec.tile_px, checked.request, part_of(progress, 0, 0.2)
    )
    skipped |= unread
    folds = checked.folds([bag.patient for bag in bags])
    tiles = [
        (bag, index, int(label))
        for bag, own in zip(bags, labels, strict=True)
        for index, label in enumerate(own)
    ]
    examples = [tile for tile in tiles if folds.fold[tile[0].patient] < 0]
    _require_both_classes(examples)
    folder = runs.run_folder(workspace, checked.request.name)
    encoder, head = fine_tune(
        spec, network, examples, settings, folder, part_of(progress, 0.2, 0.9)
    )
    held_out = [bag for bag in bags if folds.fold[bag.patient] == 0]
    scores = sigmoid(
        head(np.vstack(picture_features(encoder, held_out, part_of(progress, 0.9, 1))))
    )
    truth = [(bag.patient, label) for bag, _, label in tiles if folds.fold[bag.patient] == 0]
    rows = (
        pd.DataFrame(truth, columns=["patient", "label"]).assign(score=scores).set_index("patient")
    )
    measured = measure(
        "Tiles of held-out patients", "AUC", auc, rows, ["label", "score"], "tiles", 0.5
    )
    evaluation = Evaluation(
        target="tumour",
        n_patients=rows.index.nunique(),
        n_slides=len(held_out),
        auc=measured.value if measured and measured.interval else None,
        auc_interval=measured.interval if measured else None,
        pearson_r=None,
        measurements=[measured] if measured else [],
    )
    learnt = Learnt(
        encoder,
        head,
        Pooling(),
        None,
        "a fine-tuned network",
        [bag.patient for bag, *_ in examples],
        folds,
        [],
    )
    yield publish_tumour(workspace, checked, learnt, evaluation, bags[0].synthetic)


def _require_both_classes(examples: Sequence[tuple[Bag, int, int]]) -> None:
    if len({label for *_, label in examples}) < 2:
        raise UserError(
            "The training patients are all of one class. Add patients, or change the split."
        )
