"""What the two papers claim, beside what this installation has measured."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from erlens.core.cohorts.cohort import stored_cohort, stored_names
from erlens.core.cohorts.selection import Sample
from erlens.core.cohorts.vocabulary import LUMINAL, TNBC, names_response
from erlens.core.reports.wording import (
    calibration_sentence,
    measurement_text,
    p_phrase,
    validation_sentence,
    with_limits,
)
from erlens.core.store.models import active_models, library
from erlens.core.survival.kaplan_meier import Z95, Estimate
from erlens.core.survival.paper_views import receptor_groups
from erlens.core.survival.risk_library import risk_models
from erlens.core.survival.risk_model import EVENTS, RiskModel
from erlens.core.workspace import Workspace
from erlens.models.card import ModelCard
from erlens.models.errors import UserError
from erlens.models.evidence import Measurement

_BUILD = "Build the models, on the Train page."
_MOST_RESULTS = 3
_VERDICTS = {
    "patient": "It beat chance, and gives patients a score.",
    "map-only": "That is not enough for a patient's score, so it gives only a map.",
    "failed": "It did not beat chance, and is not used.",
}


class Claim(NamedTuple):
    claim: str
    reported: str
    # Empty where nothing has been measured here. Synthetic data never counts.
    measured: list[str]
    to_measure: str = ""
    limits: tuple[str, ...] = ()


def paper_claims(workspace: Workspace) -> dict[str, list[Claim]]:
    # A model that failed is not in use, but it was measured.
    real = [model.card for model in library(workspace).values() if not model.card.synthetic]
    activity, phenotype = ([c for c in real if c.task == t] for t in ("er_activity", "mes_epi"))
    on_response = (m for card in phenotype for m in card.measurements if names_response(m.what))
    risks = [model for model in risk_models(workspace).values() if not model.synthetic]
    return {
        "The ER-activity paper": [
            Claim(
                "An H&E slide shows how active the ER pathway is",
                f"Correlation 0.135 with RNA, in {LUMINAL} patients.",
                list(_on_patients(activity)),
                _BUILD,
            ),
            Claim(
                "That score predicts progression, beyond age and stage",
                "p < 0.005, with no comparison with age and stage alone.",
                list(_added_by_score(risks)),
                _BUILD,
            ),
            Claim(
                f"{LUMINAL} patients outlive triple-negative ones",
                "p = 0.039, in TCGA.",
                list(_receptor_survival(workspace)),
                "Fetch TCGA-BRCA or import a cohort, on the Cohort page.",
            ),
        ],
        "The Mes/Epi paper": [
            Claim(
                "A slide tells mesenchymal tumours from epithelial ones",
                "AUC 0.91. The same patients seem to have had slides in both training and test.",
                list(_on_patients(phenotype)),
                _BUILD,
            ),
            Claim(
                "A mesenchymal tumour resists endocrine therapy",
                "Right for 81% of 144 slides, from one hospital.",
                _results(on_response),
                "It needs slides of patients whose response is known: see Train, then Validate.",
            ),
        ],
    }


def own_claims(workspace: Workspace) -> list[Claim]:
    """What ERLens shows that neither paper does."""
    tumour = active_models(workspace, synthetic=False)["tumour"].card
    risks = risk_models(workspace)
    tested = {
        "The risk from age and stage": risks["tcga-pfs"],
        "The risk from size, nodes, grade and PR": risks["refined-rfs-erpos-her2neg"],
    }
    return [
        Claim("The tumour and its nuclei", "", _results(tumour.measurements), limits=tumour.limits)
    ] + [
        Claim(
            f"{title}, in {LUMINAL} disease",
            "",
            [
                f"{validation_sentence(test)} {calibration_sentence(test)}"
                for test in model.validations
                if not test.by_site
            ][:_MOST_RESULTS],
        )
        for title, model in tested.items()
    ]


def _results(measurements: Iterable[Measurement]) -> list[str]:
    lines = [f"{m.what}: {measurement_text(m)}, on {m.n:,} {m.unit}." for m in measurements]
    return lines[:_MOST_RESULTS]


def _on_patients(cards: Iterable[ModelCard]) -> Iterator[str]:
    for card in cards:
        own = [m for m in card.measurements if m.unit == "patients" and not names_response(m.what)]
        # The ER paper's own group first, then those whom the model is for.
        own.sort(key=lambda m: (not m.what.startswith(LUMINAL), not m.in_population_of_use))
        if own:
            yield f"Model {card.name}. {' '.join(_results(own[:2]))} {_VERDICTS[card.evidence]}"


def _added_by_score(models: Iterable[RiskModel]) -> Iterator[str]:
    for model in models:
        if (added := model.activity) and added.source and added.source.task == "er_activity":
            coef, se = model.equation.covariates[-1].coef, model.equation.covariance[-1][-1] ** 0.5
            ratios = Estimate(*(math.exp((coef + z * se) * added.sd) for z in (0, -Z95, Z95)))
            yield (
                f"Hazard ratio of {EVENTS[model.endpoint]} {with_limits(ratios)} for each standard "
                f"deviation, {p_phrase(added.added_p)}, in {model.n:,} {model.population}. C-index "
                f"{model.equation.concordance.value:.2f} with the score, and "
                f"{added.age_and_stage.concordance.value:.2f} without."
            )


def _receptor_survival(workspace: Workspace) -> Iterator[str]:
    for name in stored_names(workspace):
        cohort = stored_cohort(workspace, name)
        if cohort and not cohort.about.synthetic and "receptor_group" in cohort.patients:
            with suppress(UserError):
                summary = receptor_groups(Sample.of(cohort), "os", None).summary
                if summary.logrank_p is not None and (ratio := summary.groups[1].hazard_ratio):
                    yield (
                        f"{name}, {summary.n:,} patients: hazard ratio of death for {TNBC} "
                        f"{with_limits(ratio)}, {p_phrase(summary.logrank_p)}."
                    )
