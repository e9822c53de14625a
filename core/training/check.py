"""What a run would do, worked out before any slide is read."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from erlens.core.cohorts.questions import require_answers
from erlens.core.cohorts.slide_matching import Match, match_summary
from erlens.core.patient_ids import source_site
from erlens.core.store.feature_files import Origin
from erlens.core.store.models import library
from erlens.core.training.dataset import Dataset, Input, Target, is_feature_file, load_dataset
from erlens.core.training.encoder_choice import choice_for_files, encoder_lines, shared_origin
from erlens.core.training.repeated_patients import ask_about_rows, require_patients
from erlens.core.training.runs import Request, find_run
from erlens.core.training.splits import Folds, split
from erlens.core.training.tumour_labels import class_questions, tumour_inputs
from erlens.core.workspace import Workspace
from erlens.models.card import TASK_TITLES, Task, model_name
from erlens.models.catalogue import find_entry
from erlens.models.encoder import STARTER_ENCODER, TILE_MICRONS, EncoderChoice
from erlens.models.errors import UserError
from erlens.models.evidence import MIN_PATIENTS

# Rough costs on two CPU cores, for a 512-pixel tile.
_READ_SECONDS, _ENCODE_SECONDS, _TRAIN_SECONDS = 0.015, 0.05, 0.2
_SECONDS_A_MEGABYTE = 0.00018
_TILE_MB, _FEATURES_MB, _REMOTE_TILE_MB, _REMOTE_OVERVIEW_MB = 0.2, 0.004, 0.4, 2
# For feature files, of which a few are in memory at a time, beside a sample of all.
_SECONDS_A_GIGABYTE, _SECONDS_A_FILE, _FITTING_GIGABYTES, _FILES_HELD = 5, 0.2, 2.2, 2
_TYPICAL_TILES, _TUMOUR_SHARE = 3000, 0.4


@dataclass(frozen=True)
class Check:
    request: Request
    inputs: list[Input]
    # None for a tumour filter, which has no table of labels.
    data: Dataset | None
    # By the name of the model that each will give.
    targets: dict[str, Target]
    # The Dask cluster that reads the slides; it is no part of what the run is.
    scheduler: str | None = None

    @property
    def matches(self) -> list[Match]:
        return self.data.matches if self.data else []

    @property
    def from_feature_files(self) -> bool:
        return is_feature_file(self.inputs[0].name)

    @cached_property
    def origin(self) -> Origin | None:
        files = [Path(str(item.source)) for item in self.inputs]
        return shared_origin(files) if self.from_feature_files else None

    @property
    def choice(self) -> EncoderChoice | None:
        return choice_for_files(self.request, self.origin) if self.origin else self.request.settings

    def encoder_lines(self, reads_slides: bool = True) -> list[str]:
        return encoder_lines(self.choice if reads_slides else None, self.origin)

    def folds(self, patients: list[str]) -> Folds:
        settings, keys = self.request.settings, sorted(set(patients))
        if self.data is None:
            table = pd.DataFrame({"site": [source_site(key) or "unknown" for key in keys]}, keys)
            return split(table, settings.seed, None, settings.test_share, fewest=3)
        column = self.request.split_by and self.data.cohort.column(self.request.split_by)
        count = settings.folds if self.request.recipe == "features" else None
        return split(
            self.data.patients.loc[keys], settings.seed, count, settings.test_share, column
        )

    def lines(self) -> list[str]:
        patients = [item.patient for item in self.inputs]
        lines = [f"{len(self.inputs):,} files of {len(set(patients)):,} patients."]
        lines += match_summary(self.matches) + self.encoder_lines()
        if self.data is None:
            lines.append("A file's patient is its TCGA barcode, or its name up to the first '_'.")
            return [*lines, f"Split: {self.folds(patients).description}.", self.cost()]
        without = len(self.data.patients) - len(set(patients))
        unmatched = len(self.matches) - len(self.data.inputs)
        lines.append(
            f"Not used: {unmatched:,} files with no patient, {without:,} "
            "patients with no file or label."
        )
        for name, target in self.targets.items():
            labelled = [patient for patient in patients if patient in target.value.index]
            folds = self.folds(labelled)
            counts = target.label.reindex(folds.fold.index).value_counts()
            balance = ", ".join(
                f"{counts.get(side, 0):,} {kind}" for side, kind in enumerate(target.classes)
            )
            lines.append(f"{name} learns {target.column} ({balance}). Split: {folds.description}.")
            if differing := self.data.differing(target.column):
                lines.append(
                    f"Patients left out because their rows differ in '{target.column}': "
                    f"{len(differing):,}, such as {differing[0]}."
                )
            lines.append(_task_line(name, target.task))
            tested = self.data.patients.loc[folds.fold.index, "in_population"][
                folds.fold >= 0
            ].sum()
            if tested < MIN_PATIENTS:
                lines.append(
                    f"Only {tested} patients will test it; a patient-level model "
                    f"needs {MIN_PATIENTS}."
                )
        return [*lines, self.cost()]

    def cost(self) -> str:
        settings, recipe, count = self.request.settings, self.request.recipe, len(self.inputs)
        if self.from_feature_files:
            return self._cost_of_files()
        each = settings.tumour_tiles or settings.tiles or _TYPICAL_TILES
        tiles = 0 if recipe == "er-paper" else count * each
        kept = (2 * count if recipe == "er-paper" else tiles * _TUMOUR_SHARE) * (
            (settings.input_px or 512) / 512
        ) ** 2
        work = (
            _encoding_seconds(settings.encoder)
            if recipe == "features"
            else _TRAIN_SECONDS * settings.epochs
        )
        minutes = (tiles * _READ_SECONDS + kept * work + count) / 60
        disk = kept * (_FEATURES_MB if recipe == "features" else _TILE_MB)
        remote = not isinstance(self.inputs[0].source, Path)
        network = (
            f" About {(tiles * _REMOTE_TILE_MB + count * _REMOTE_OVERVIEW_MB) / 1000:,.1f} GB "
            "will be downloaded." * remote
        )
        duration = f"{max(minutes, 1):.0f} min" if minutes < 120 else f"{minutes / 60:,.0f} hours"
        local = f"{duration} on two CPU cores, and {max(disk, 1):,.0f} MB of disk"
        return f"A rough guess for large slides: {local}.{network}"

    def _cost_of_files(self) -> str:
        gigabytes = [Path(str(item.source)).stat().st_size / 1e9 for item in self.inputs]
        tiles = sum(gigabytes) * _SECONDS_A_GIGABYTE + len(gigabytes) * _SECONDS_A_FILE
        minutes = max(len(self.targets) * tiles / 60, 1)
        memory = _FITTING_GIGABYTES + _FILES_HELD * max(gigabytes)
        return (
            f"A rough guess for {sum(gigabytes):,.1f} GB of features: {minutes:,.0f} min on two "
            f"CPU cores and a fast disk, and up to {memory:.1f} GB of memory."
        )


def _task_line(name: str, task: Task) -> str:
    role = (
        "it gets a layer of its own. If it measures Mes/Epi or ER activity, choose that task"
        if task == "other"
        else "it can take the place of the active model of that task"
    )
    return f"The task of {name} is {TASK_TITLES[task]}: {role}."


def _encoding_seconds(encoder: str) -> float:
    """For a tile. A transformer's time goes with its size, and with the fields to a tile."""
    entry = find_entry(encoder)
    if entry is None:
        return _ENCODE_SECONDS
    return _SECONDS_A_MEGABYTE * entry.megabytes * (TILE_MICRONS / entry.field_microns) ** 2


def check(workspace: Workspace, request: Request) -> Check:
    settings = request.settings
    if request.recipe != "features" and settings.encoder == STARTER_ENCODER:
        raise UserError(
            f"The starter encoder is not fine-tuned. Give {request.recipe} a timm name."
        )
    if request.recipe == "tumour-filter":
        if not request.inputs:
            raise UserError("Name the folder of tiles, or of slides with their regions.")
        require_answers(class_questions(Path(request.inputs), request.answers))
        checked = Check(request, tumour_inputs(Path(request.inputs)), None, {})
    else:
        checked = _with_labels(workspace, request)
    earlier = find_run(workspace, request.name)
    resuming = earlier and earlier.request == request and not earlier.outcomes
    for name in (request.name, *checked.targets):
        if earlier and earlier.outcomes or name in library(workspace) and not resuming:
            raise UserError(f"There is already a model or a run '{name}'. Choose another name.")
    return checked


def _with_labels(workspace: Workspace, request: Request) -> Check:
    if not request.targets or len(request.targets) > 1 and request.recipe != "features":
        raise UserError("Choose one target; only the features recipe takes several.")
    data = load_dataset(workspace, request.inputs, request.labels, request.cohort, request.answers)
    usual = {"emt-paper": "mes_epi", "er-paper": "er_activity"}.get(request.recipe)
    targets = [data.target(column, request.task, usual) for column in request.targets]  # type: ignore[arg-type]
    endings = [
        "-" + re.sub("[^a-z0-9]+", "-", t.column.casefold()) if len(targets) > 1 else ""
        for t in targets
    ]
    inputs = [item for item in data.inputs if any(item.patient in t.value.index for t in targets)]
    if not inputs:
        raise UserError(f"No patient with a file has a value for '{targets[0].column}'.")
    require_patients(ask_about_rows(data, targets, request.answers))
    checked = Check(
        request,
        inputs,
        data,
        {model_name(request.name + e): t for e, t in zip(endings, targets, strict=True)},
    )
    if checked.from_feature_files and request.recipe != "features":
        raise UserError(
            f"{request.recipe} learns from pictures. Use the features recipe for these files."
        )
    return checked
