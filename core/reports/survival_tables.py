"""Survival results as tables to read and download."""

from typing import TYPE_CHECKING

import pandas as pd

from erlens.core.reports.wording import listing, p_phrase, p_value, with_limits, years
from erlens.core.survival.comparison import Group, Summary
from erlens.core.survival.cutpoint import CutSearch
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.nested import Added, Nested
from erlens.core.survival.regression import Regression

if TYPE_CHECKING:
    from erlens.core.cohorts.characteristics import Characteristic


def groups_table(summary: Summary, in_years: bool = False) -> pd.DataFrame:
    unit, months = ("years", 12) if in_years else ("months", 1)

    def time(estimate: Estimate) -> str:
        return with_limits(Estimate(*(value and value / months for value in estimate)), ".1f")

    def ratio(group: Group) -> str:
        if group.hazard_ratio is None:
            return ""
        return "reference" if group.hazard_ratio.low is None else with_limits(group.hazard_ratio)

    mean = f"Restricted mean to {summary.restricted_mean_months / months:.3g} {unit}"
    return pd.DataFrame(
        {
            "Group": group.name,
            "Patients": group.n,
            "Events": group.events,
            "Hazard ratio": ratio(group),
            "At 5 years": with_limits(
                Estimate(group.months[60].survival, *group.months[60].interval), ".0%", "n/a"
            ),
            f"Median, {unit}": time(group.median),
            mean: time(group.restricted_mean),
        }
        for group in summary.groups
    )


def pairwise_table(summary: Summary) -> pd.DataFrame:
    rows = [(*pair.groups, p_value(pair.p), p_value(pair.holm_p)) for pair in summary.pairwise]
    return pd.DataFrame(rows, columns=["Group", "Against", "Log-rank p", "Holm-adjusted p"])


def terms_table(regression: Regression) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Variable": term.label,
            "Univariable ratio": with_limits(term.univariable),
            "Univariable p": p_value(term.univariable_p),
            "Hazard ratio": with_limits(term.hazard_ratio),
            "p": p_value(term.p),
            "Proportional-hazards p": p_value(term.proportional_hazards_p),
            "Coefficient per unit": float(f"{term.coef:.6g}"),
            "Standard error": float(f"{term.se:.6g}"),
        }
        for term in regression.terms.values()
    )


def nested_table(added: Added, nested: Nested) -> pd.DataFrame:
    measures = {"C-index": nested.concordance}
    measures |= {f"AUC at {years(month)}": gain for month, gain in nested.auc.items()}
    rows = [
        (
            name,
            *(with_limits(model, ".3f", "n/a") for model in (each.before, each.after)),
            with_limits(each.gain, "+z.3f", "n/a"),
        )
        for name, each in measures.items()
    ]
    test = f"chi-squared {nested.lr_chi2:.2f}, {nested.lr_df} df, {p_phrase(added.lr_p)}"
    headings = ["Measure", listing(nested.covariates), f"With {listing(nested.added)}", "Gain"]
    return pd.DataFrame([("Likelihood ratio", "", "", test), *rows], columns=headings)


def subgroups_table(regression: Regression) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "By": "" if row else tested.title,
            "Subgroup": subgroup.name,
            "Patients": subgroup.n,
            "Events": subgroup.events,
            "Hazard ratio": with_limits(subgroup.hazard_ratio) if subgroup.hazard_ratio else "",
            "Interaction p": "" if row or tested.p is None else p_value(tested.p),
        }
        for tested in regression.interactions
        for row, subgroup in enumerate(tested.subgroups)
    )


def profile_table(search: CutSearch) -> pd.DataFrame:
    return pd.DataFrame(
        {"Cut": search.cuts, "Share low": search.share_low, "Chi-squared": search.chi2}
    )


def characteristics_table(
    described: "list[Characteristic]", groups: pd.Categorical
) -> pd.DataFrame:
    rows = []
    for title, cells, test, p in described:
        for index, (level, *values) in enumerate(cells.itertuples()):
            tested = [p_value(p), test] if index == 0 and p is not None else ["", ""]
            rows.append(["" if index else title, level, *values, *tested])
    headings = [f"{name} (n = {count:,})" for name, count in groups.value_counts().items()]
    return pd.DataFrame(rows, columns=["Characteristic", "Value", *headings, "p", "Test"])
