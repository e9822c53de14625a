"""Fits the shipped risk models, and tests each on patients that it has not seen."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from erlens.core.cohorts.cohort import Cohort
from erlens.core.cohorts.joining import Choices, join, read_parts
from erlens.core.cohorts.library import GBSG2, gbsg2
from erlens.core.cohorts.selection import Filter, Sample
from erlens.core.cohorts.tables import read_bytes, read_table
from erlens.core.cohorts.vocabulary import LUMINAL, POSITIVE, TNBC
from erlens.core.sources.metabric import SOURCE, with_cause_of_death
from erlens.core.survival.risk_fitting import fit_refined_model, fit_risk_model
from erlens.core.survival.risk_model import HORIZONS, RiskModel, Validation
from erlens.core.survival.risk_validation import assess, risk_groups, validate

_FILES = {
    "TCGA-BRCA": (
        "tcga/data_clinical_patient.txt",
        "tcga/nationwidechildrens.org_clinical_patient_brca.txt",
    ),
    "METABRIC": ("metabric/brca_metabric_clinical_data.tsv",),
}
_CREDITS = {
    "TCGA-BRCA": "The TCGA Research Network; PanCancer Atlas outcomes from cBioPortal (ODbL).",
    "METABRIC": f"{SOURCE}.",
}
_ERAS = {"TCGA-BRCA": "1988 to 2013", "METABRIC": "1977 to 2005", GBSG2: "1984 to 1989"}
_TERMS = ("age", "log_size", "log_nodes", "grade")
# By the end of a model's name. Only the largest group has enough young patients for their term,
# and PR hardly varies without ER.
_REFINED = {
    "erpos-her2neg": ((LUMINAL,), (*_TERMS, "years_under_45", "pr")),
    "erpos-her2pos": (("ER+/HER2+",), (*_TERMS, "pr")),
    "erneg-her2pos": (("ER-/HER2+",), _TERMS),
    "erneg-her2neg": ((TNBC, "ER-/PR+/HER2-"), _TERMS),
}
_BEFORE_TRASTUZUMAB = (
    "These patients were treated before HER2-targeted drugs, so the risk today is likely lower."
)
_SITE = "Cohort"


def fit_starter_risk(folder: Path) -> list[RiskModel]:
    tcga, metabric = (read_cohort(name, folder) for name in _FILES)
    models = [
        *_by_stage(tcga, metabric),
        *_refined(with_cause_of_death(metabric, "Patient's Vital Status")),
    ]
    for model in models:
        model.credit, model.era = _CREDITS[model.cohort], _ERAS[model.cohort]
        for validation in model.validations:
            validation.era = _ERAS[validation.cohort]
    return models


def read_cohort(name: str, folder: Path) -> Cohort:
    tables = [read_table(file, read_bytes(folder / file)) for file in _FILES[name]]
    return join(name, read_parts(tables, Choices()))


def _of_groups(sample: Sample, groups: Sequence[str]) -> Sample:
    return sample.filtered([Filter("receptor_group", "=", tuple(groups))])


def _by_stage(*cohorts: Cohort) -> Iterator[RiskModel]:
    tcga, metabric = (_of_groups(Sample.of(cohort), [LUMINAL]) for cohort in cohorts)
    for name, fitted_on, endpoint, other in (
        ("tcga-pfs", tcga, "pfs", metabric),
        ("tcga-os", tcga, "os", metabric),
        ("metabric-rfs", metabric, "rfs", tcga),
        ("metabric-os", metabric, "os", tcga),
    ):
        model = fit_risk_model(fitted_on, endpoint, name)
        model.validations = [validate(model, other)[0]]
        yield model


def _refined(metabric: Cohort) -> Iterator[RiskModel]:
    everyone = Sample.of(metabric)
    for ending, (groups, terms) in _REFINED.items():
        for endpoint in ("rfs", "dss", "os"):
            name, own = f"refined-{endpoint}-{ending}", _of_groups(everyone, groups)
            model = fit_refined_model(own, everyone, endpoint, name, terms)
            model.validations = [_site_by_site(model, everyone, terms)]
            if model.receptors.get("her2") == POSITIVE:
                model.cautions = [_BEFORE_TRASTUZUMAB]
            elif endpoint == "rfs":
                # The trial did not test HER2, and most of its patients will have been negative.
                trial = Sample.of(gbsg2(), [Filter("er", "=", (model.receptors["er"],))])
                model.validations.insert(0, validate(model, trial)[0])
            yield model


def _site_by_site(model: RiskModel, everyone: Sample, terms: Sequence[str]) -> Validation:
    """Internal-external validation: each site is judged by a fit to the other four."""
    own, _ = risk_groups(model, everyone.followed(model.endpoint).sample)
    judged = []
    for site in own.rows[_SITE].unique():
        others = everyone.filtered([Filter(_SITE, "!=", (site,))])
        unseeing = fit_refined_model(
            _of_groups(others, model.receptor_groups), others, model.endpoint, model.name, terms
        )
        judged.append(risk_groups(unseeing, own.filtered([Filter(_SITE, "=", (site,))]))[1])
    validation, _ = assess(model, own.followed(model.endpoint, HORIZONS[-1]), pd.concat(judged))
    return validation.model_copy(update={"by_site": True})
