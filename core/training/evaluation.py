"""The one evaluation, for a run's held-out patients and for a frozen model on a new cohort."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from erlens.core.analysis.maps import sigmoid
from erlens.core.analysis.pooling import features_score, patient_score
from erlens.core.cohorts.response import recorded_resistance
from erlens.core.cohorts.selection import levels
from erlens.core.cohorts.vocabulary import LUMINAL, names_response
from erlens.core.reports.confusion import confusion_of
from erlens.core.training.bags import Bag
from erlens.core.training.clinical_baseline import out_of_fold, paper_columns
from erlens.core.training.dataset import Dataset, Target
from erlens.core.training.explained import explained_by_measurements
from erlens.core.training.metrics import auc, correlation, correlation_within, with_interval
from erlens.core.training.outcome import Baseline, Call, Evaluation
from erlens.models.card import INDETERMINATE, Calibration, Pooling
from erlens.models.errors import UserError
from erlens.models.evidence import WITHIN_SITE, Measurement
from erlens.models.registry import Head

_MIN_MEASURED = 6
_TILES_PER_SLIDE = 32


@dataclass(frozen=True)
class Scored:
    """One slide, by a head that never saw its patient."""

    bag: Bag
    score: float
    every_tile: np.ndarray
    calibration: Calibration | None
    fold: int = 0

    @classmethod
    def of(
        cls,
        bag: Bag,
        features: np.ndarray,
        head: Head,
        pooling: Pooling,
        calibration: Calibration | None,
        fold: int = 0,
    ) -> "Scored":
        # A square of the whole slide is no region, and can give no evidence for a map.
        tiles = features[:0] if pooling.over == "squares" else features
        score = features_score(pooling, head, features, bag.areas())
        return cls(bag, score, sigmoid(head(tiles)), calibration, fold)

    @property
    def tiles(self) -> np.ndarray:
        """About as many of each slide, so that a large one does not outweigh the others."""
        return self.every_tile[:: max(1, -(-len(self.every_tile) // _TILES_PER_SLIDE))]

    def probability(self, scores: np.ndarray) -> np.ndarray:
        if self.calibration is None:
            return np.full(len(scores), np.nan)
        return self.calibration.probability(scores.astype(float))


def patient_table(scored: Sequence[Scored], data: Dataset, target: Target) -> pd.DataFrame:
    """A patient's slides are pooled by their area of tumour or, where unknown, of tiles."""
    by_patient: dict[str, list[Scored]] = {}
    for slide in scored:
        by_patient.setdefault(slide.bag.patient, []).append(slide)
    rows = {}
    for patient, slides in by_patient.items():
        measured = all(s.bag.tumour_mm2 > 0 for s in slides)
        score = patient_score(
            [(s.score, s.bag.tumour_mm2 if measured else s.bag.size) for s in slides]
        )
        rows[patient] = {
            "score": score,
            "probability": slides[0].probability(np.array([score]))[0],
            "tumour_share": np.mean([s.bag.tumour_share for s in slides]),
            "fold": slides[0].fold,
        }
    table = pd.DataFrame.from_dict(rows, orient="index")
    about = data.patients.loc[table.index, ["patient", "site", "in_population"]]
    table = about.join(table).assign(value=target.value, label=target.label)
    resistant = recorded_resistance(data.patients) if target.task == "mes_epi" else None
    return table if resistant is None else table.assign(resistant=resistant)


def slide_table(scored: Sequence[Scored], patients: pd.DataFrame) -> pd.DataFrame:
    """Each slide has its patient's row and key, with a score of its own."""
    return patients.loc[[slide.bag.patient for slide in scored]].assign(
        slide=[slide.bag.name for slide in scored],
        score=[slide.score for slide in scored],
        probability=[slide.probability(np.array([slide.score]))[0] for slide in scored],
    )


def measure(
    what: str,
    metric: str,
    statistic: Callable[..., float],
    rows: pd.DataFrame,
    columns: list[str],
    unit: str = "patients",
    chance: float | None = None,
    in_population: bool = False,
) -> Measurement | None:
    """`rows` is indexed by patient, and the interval resamples patients."""
    rows = rows.dropna(subset=columns)
    arrays = [rows[column].to_numpy(float) for column in columns]
    if rows.index.nunique() < (_MIN_MEASURED if unit == "patients" else 2):
        return None
    value, interval = 0.0, None
    if np.isfinite(statistic(*arrays)):
        value, interval = with_interval(statistic, rows.index.to_numpy(), *arrays)
    elif chance is None:
        return None
    else:
        what = f"{what} (cannot be measured: no variation)"
    return Measurement(
        what=what,
        metric=metric,
        value=value,
        interval=interval,
        n=len(rows),
        unit=unit,
        chance=chance,
        in_population_of_use=in_population,
    )


def evaluate(
    scored: Sequence[Scored], data: Dataset, target: Target
) -> tuple[Evaluation, pd.DataFrame]:
    table = patient_table(scored, data, target)
    # A signal that only marks the site, or the fold's model, vanishes when those are held fixed.
    table["stratum"] = table.groupby(["site", "fold"]).ngroup()
    used, clinical = table[table["in_population"]], data.patients.loc[table.index]
    who = (
        "ER-positive patients" if "er" in clinical and clinical["er"].notna().any() else "Patients"
    )
    slides = slide_table(scored, table)
    tiles = slides.iloc[np.repeat(np.arange(len(scored)), [len(s.tiles) for s in scored])].assign(
        score=np.concatenate([s.tiles for s in scored])
    )
    classes = f"{target.classes[1]} against {target.classes[0]}"
    pair, trend = ["label", "score"], ["score", "value"]
    headline = measure(
        f"{who}: {classes}",
        "AUC",
        auc,
        used,
        pair,
        chance=None if target.continuous else 0.5,
        in_population=True,
    )
    linear = measure(
        f"{who}: {target.column}",
        "r",
        correlation,
        used,
        trend,
        chance=0 if target.continuous else None,
        in_population=True,
    )
    found = [
        headline,
        linear,
        measure(
            f"{who}, {WITHIN_SITE}",
            "r",
            correlation_within,
            used,
            [*trend, "stratum"],
            chance=0,
            in_population=True,
        ),
        measure("Slides", "AUC", auc, slides[slides["in_population"]], pair, "slides"),
    ]
    if len(tiles):
        found += [
            measure("Tiles", "AUC", auc, tiles[tiles["in_population"]], pair, "tiles"),
            measure("Tiles of all patients", "r", correlation, tiles, trend, "tiles", 0),
            measure(
                f"Tiles of all patients, {WITHIN_SITE}",
                "r",
                correlation_within,
                tiles,
                [*trend, "stratum"],
                "tiles",
                0,
            ),
        ]
    if len(used) < len(table):
        found += [
            measure(f"All patients: {classes}", "AUC", auc, table, pair),
            measure(f"All patients: {target.column}", "r", correlation, table, trend),
        ]
    if "receptor_group" in clinical:
        found.append(
            measure(
                f"{LUMINAL} patients: {target.column}",
                "r",
                correlation,
                table[clinical["receptor_group"] == LUMINAL],
                trend,
            )
        )
    by_position = slides.set_index(slides.groupby(level=0).cumcount(), append=True)[
        "score"
    ].unstack()
    twice = by_position.reindex(columns=[0, 1]).set_axis(["first", "second"], axis=1)
    found.append(
        measure(
            "Agreement of a patient's first two slides",
            "r",
            correlation,
            twice,
            ["first", "second"],
        )
    )
    columns = [column for column in paper_columns(data.cohort) if column != target.column]
    baselines = [
        _baseline(f"{', '.join(columns)}, without the slide", used, clinical[columns]),
        _baseline(
            "the share of tumour alone", used, used[["tumour_share"]].dropna(axis=1, how="all")
        ),
    ]
    found += [baseline.auc for baseline in baselines if baseline]
    response, notes = _response(table, clinical)
    evaluation = Evaluation(
        target=target.column,
        n_patients=len(table),
        n_slides=len(scored),
        auc=headline.value if headline and headline.interval else None,
        auc_interval=headline.interval if headline else None,
        pearson_r=linear.value if linear and linear.interval else None,
        measurements=[m for m in (*found, response) if m],
        confusion=confusion_of(used),
        response={
            unit: counted
            for unit, rows in (("patient", used), ("slide", slides[slides["in_population"]]))
            if "resistant" in rows and (counted := confusion_of(rows, "resistant"))
        },
        classes=target.classes,
        calls=_calls(used, target.classes),
        clinical_baseline=baselines[0],
        by_site=[_site(str(site), rows) for site, rows in used.groupby("site")],
        notes=notes + explained_by_measurements([s.bag for s in scored], used),
    )
    return evaluation, table.drop(columns="stratum")


def _baseline(what: str, used: pd.DataFrame, variables: pd.DataFrame) -> Baseline | None:
    """None with too few patients, or no such columns."""
    rows = used.dropna(subset="label")
    try:
        predicted = out_of_fold(variables.loc[rows.index], rows["label"].to_numpy(int))
    except UserError:
        return None
    rows = rows.assign(score=predicted)
    measured = measure(f"Baseline: {what}", "AUC", auc, rows, ["label", "score"])
    accuracy = ((rows["score"] > 0.5) == rows["label"]).mean()
    return Baseline(columns=list(variables), auc=measured, accuracy=accuracy) if measured else None


def _response(table: pd.DataFrame, clinical: pd.DataFrame) -> tuple[Measurement | None, list[str]]:
    for column in clinical:
        kinds = levels(clinical[column]) if names_response(column) else []
        if len(kinds) == 2:
            rows = table.assign(label=clinical[column].map({kinds[0]: 0.0, kinds[1]: 1.0}))
            p = mannwhitneyu(*(rows.loc[rows["label"] == side, "score"] for side in (0, 1))).pvalue
            measured = measure(
                f"{column}: a high score for {kinds[1]} against {kinds[0]}",
                "AUC",
                auc,
                rows,
                ["label", "score"],
            )
            return measured, [f"Scores by {column}: Mann-Whitney p = {p:.2g}."]
    return None, []


def _calls(used: pd.DataFrame, classes: tuple[str, str]) -> list[Call]:
    probability, label = used["probability"], used["label"]
    if label.isna().all() or probability.isna().all():
        return []
    made = (probability <= INDETERMINATE[0], probability >= INDETERMINATE[1])
    return [
        Call(
            name=classes[side],
            patients=label[made[side]].notna().sum(),
            right=(label[made[side]] == side).sum(),
            between=label[made[side]].isna().sum(),
            prevalence=(label.dropna() == side).mean(),
        )
        for side in (1, 0)
    ]


def _site(site: str, rows: pd.DataFrame) -> dict[str, str | int | float | None]:
    labelled = rows.dropna(subset="label")
    figures = {
        "AUC": auc(labelled["label"].to_numpy(), labelled["score"].to_numpy()),
        "r": correlation(rows["score"].to_numpy(), rows["value"].to_numpy()),
    }
    enough = len(rows) >= _MIN_MEASURED
    about: dict[str, str | int | float | None] = {"Site": site, "Patients": len(rows)}
    return about | {
        name: round(float(v), 3) if enough and np.isfinite(v) else None
        for name, v in figures.items()
    }
