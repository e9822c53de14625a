"""What some columns add to a Cox model: two nested fits to the same patients."""

from collections.abc import Sequence

from pydantic import BaseModel

from erlens.core.survival.concordance import with_influence
from erlens.core.survival.cox import MIN_EVENTS, CoxFit
from erlens.core.survival.design import Design
from erlens.core.survival.jackknife import Jackknife
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.time_auc import TimeAuc

AUC_MONTHS = (12, 24, 36, 60, 96, 120, 180)
MIN_CONTROLS = 20


class Gain(BaseModel):
    """A measure without the added columns, and with them. Each is [value, low, high]."""

    before: Estimate
    after: Estimate
    gain: Estimate

    @classmethod
    def of(cls, before: Jackknife, after: Jackknife) -> "Gain":
        return cls(before=before.estimate(), after=after.estimate(), gain=after.gain_over(before))


class Added(BaseModel):
    """The answer in short. C is measured on the patients that were fitted."""

    n: int
    events: int
    # The likelihood-ratio test.
    lr_p: float
    delta_c: float | None
    delta_c_interval: tuple[float | None, float | None]


class Nested(BaseModel):
    """The two models side by side."""

    # The titles of the columns.
    covariates: list[str]
    added: list[str]
    lr_chi2: float
    lr_df: int
    concordance: Gain
    # By month. Empty under strata, whose patients' scores cannot be ranked together.
    auc: dict[int, Gain]


def compare_nested(
    design: Design, full: CoxFit, covariates: Sequence[str], add: Sequence[str]
) -> tuple[Added, Nested]:
    follow_up, base = design.follow_up, design.fit(design.terms_of(covariates))
    months, event, title = follow_up.months, follow_up.event, follow_up.sample.cohort.title
    risks = design.risk(base), design.risk(full)
    index = Gain.of(*(with_influence(months, event, risk, design.strata) for risk in risks))
    by_month = {}
    if design.strata is None:
        auc = TimeAuc(months, event)
        for month in AUC_MONTHS:
            cases, controls = auc.cases_and_controls(month)
            if cases.sum() >= MIN_EVENTS and controls.sum() >= MIN_CONTROLS:
                by_month[month] = Gain.of(*(auc.of(risk, month) for risk in risks))
    chi2, df, p = full.likelihood_ratio(base)
    gain = index.gain
    added = Added(
        n=len(months),
        events=int(event.sum()),
        lr_p=p,
        delta_c=gain.value,
        delta_c_interval=(gain.low, gain.high),
    )
    return added, Nested(
        covariates=list(map(title, covariates)),
        added=list(map(title, add)),
        lr_chi2=chi2,
        lr_df=df,
        concordance=index,
        auc=by_month,
    )
