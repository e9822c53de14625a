"""Results as a few lines of text, the same in a terminal and in a notebook."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.reports.import_summary import ImportSummary
from erlens.core.reports.risk_statement import INPUT_TITLES, usual_month
from erlens.core.reports.survival_tables import (
    groups_table,
    nested_table,
    pairwise_table,
    subgroups_table,
    terms_table,
)
from erlens.core.reports.wording import listing, p_phrase, permutation_p_phrase, with_limits
from erlens.core.survival.comparison import Summary
from erlens.core.survival.cutpoint import BestCut
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.regression import Regression
from erlens.core.survival.risk import CAVEAT, Risk
from erlens.core.survival.risk_model import RiskModel


def counted(heading: str, counts: Mapping[str, int]) -> list[str]:
    return [f"{heading}: {count} ({reason})" for reason, count in counts.items()]


def import_lines(summary: ImportSummary, stored: bool = True) -> list[str]:
    endpoints = ", ".join(summary.endpoints) or "none (say which columns hold them)"
    verb = "Imported" if stored else "Would import"
    return [
        f"{verb} {summary.n} patients as '{summary.name}'. Endpoints: {endpoints}.",
        *(f"{ENDPOINTS[name]}: {outcome}" for name, outcome in summary.outcomes.items()),
        *summary.count_lines(),
        *(
            f"  {field} from '{column}'"
            for matched in summary.matched.values()
            for field, column in matched.items()
        ),
        *summary.notes,
        *counted("Rows left out", summary.left_out),
        *counted("Values not used", summary.unused_values),
    ]


def comparison_lines(summary: Summary) -> list[str]:
    lines = [groups_table(summary).to_string(index=False)]
    if summary.logrank_p is not None:
        lines.append(f"Log-rank {p_phrase(summary.logrank_p)}")
    if len(summary.pairwise) > 1:
        lines.append(pairwise_table(summary).to_string(index=False))
    return lines + summary.notes + counted("Left out", summary.left_out)


def regression_lines(result: Regression) -> list[str]:
    index = with_limits(Estimate(result.concordance, None, None), ".3f", "unknown")
    lines = [
        terms_table(result).to_string(index=False),
        f"{result.n} patients, {result.events} events, C-index {index}",
        *[f"Stratified by {listing(result.strata)}"] * bool(result.strata),
    ]
    if added := result.added:
        gain = with_limits(Estimate(added.delta_c, *added.delta_c_interval), "+z.3f", "unknown")
        lines.append(f"Added: likelihood-ratio {p_phrase(added.lr_p)}; in-sample C-index {gain}")
    if result.added and result.nested:
        lines.append(nested_table(result.added, result.nested).to_string(index=False))
    if result.interactions:
        lines.append(subgroups_table(result).to_string(index=False))
    return lines + result.notes + counted("Left out", result.left_out)


def cutpoint_lines(best: BestCut) -> list[str]:
    line = f"Best cut {best.cut:g}: corrected {permutation_p_phrase(best.p, best.permutations)}"
    return [line, *counted("Left out", best.left_out)]


def fitted_lines(model: RiskModel) -> list[str]:
    line = f"Saved '{model.name}': {model.n} {model.population}, {model.events} events."
    return [line, *counted("Left out", model.left_out)]


def risk_lines(result: Risk) -> list[str]:
    lines = [f"Risk of {result.event}{' (synthetic model)' * result.synthetic}:"]
    for month, (low, high) in result.interval.items():
        lines.append(f"  {month} months: {result.risk[month]:.1%} (95% CI {low:.1%} to {high:.1%})")
        if result.other_deaths:
            lines[-1] += f"; other deaths first {result.other_deaths[month]:.1%}"
    month = usual_month(list(result.risk))
    effects = (
        f"{INPUT_TITLES[name]} {100 * own[month]:+.1f}" for name, own in result.effects.items()
    )
    lines.append(f"Points at {month} months, against an average value: {', '.join(effects)}.")
    era = f", diagnosed {result.era}" * bool(result.era)
    lines.append(
        f"Model {result.model}: {result.n} {result.population}{era}, {result.events} events."
    )
    return [*lines, *result.notes, f"Staging is {result.staging}. {CAVEAT}"]


def signature_lines(result: Mapping[str, Any], cohort: str | None) -> list[str]:
    lines = [f"Scored {result['samples']} samples on {result['genes']} genes.", *result["notes"]]
    lines += [f"{result['joined']} patients of '{cohort}' have scores."] * bool(cohort)
    return lines + counted("Samples left out", Counter(result["left_out"].values()))
