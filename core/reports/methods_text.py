"""The methods paragraph of a survival analysis."""

from collections.abc import Sequence

from erlens.core.cohorts.selection import Sample
from erlens.core.cohorts.vocabulary import ENDPOINTS
from erlens.core.reports.wording import listing
from erlens.core.survival.comparison import Comparison
from erlens.core.survival.cutpoint import BestCut
from erlens.core.survival.regression import Regression
from erlens.core.survival.requests import Request
from erlens.core.version import VERSION


def paragraph(request: Request, sample: Sample, statistics: Sequence[str]) -> str:
    about, chosen = sample.cohort.about, sample.filters_in_words()
    reasons = [f"{n:,} ({why[0].lower()}{why[1:]})" for why, n in sample.left_out_counts.items()]
    limit = f", censored at {request.limit:g} months" if request.limit else ""
    sentences = [
        f"The {'synthetic ' * about.synthetic}cohort {about.name} (source: {about.source}) holds "
        f"{len(sample.cohort.patients):,} patients, of whom {len(sample.rows):,} were analysed.",
        f"They were selected by {chosen}." * bool(chosen),
        f"Left out were {listing(reasons)}; no value was imputed." * bool(reasons),
        f"The endpoint was {ENDPOINTS[request.endpoint].lower()}{limit}.",
        *statistics,
        f"Intervals are 95% and tests two-sided. The analysis was made with ERLens {VERSION}.",
    ]
    return " ".join(filter(None, sentences))


def comparison(compared: Comparison, split: str | None) -> list[str]:
    summary = compared.summary
    names = listing([group.name for group in summary.groups])
    cut = {"median": ", split at its median", "tertiles": ", split at its tertiles"}.get(
        split or "", ""
    )
    sentences = [
        f"Survival was estimated by the Kaplan-Meier method from {summary.events:,} events, with "
        "log-log intervals from Greenwood's variance."
    ]
    if summary.logrank_p is not None:
        sentences += [
            f"The groups{f' of {compared.title}{cut}' * bool(compared.title)} were {names}.",
            "They were compared by the log-rank test"
            + ", and in pairs with Holm's adjustment" * (len(summary.pairwise) > 1)
            + ". Hazard ratios are from an unadjusted Cox model with Efron's method for ties.",
        ]
    return sentences + summary.notes


def regression(result: Regression) -> list[str]:
    terms = "; ".join(term.label for term in result.terms.values())
    strata = f", stratified by {listing(result.strata)}," * bool(result.strata)
    sentences = [
        f"A Cox model with Efron's method for ties{strata} was fitted to {result.events:,} events. "
        f"Its terms were: {terms}.",
        "Univariable ratios are of the same patients. Proportional hazards were checked by the "
        "score test of Grambsch and Therneau, on Kaplan-Meier time.",
    ]
    if nested := result.nested:
        sentences += [
            f"The models with and without {listing(nested.added)} were fitted to the same patients "
            "and compared by the likelihood-ratio test.",
            f"Discrimination was measured by Harrell's C{' within strata' * bool(result.strata)}"
            + " and the cumulative/dynamic AUC, weighted by the inverse probability of censoring"
            * bool(nested.auc)
            + ", with intervals from the paired infinitesimal jackknife. It was measured on the "
            "patients that were fitted, and is not corrected for optimism.",
        ]
    if result.interactions:
        sentences.append(
            f"For each of {listing([tested.title for tested in result.interactions])}, one model "
            "gave the ratio in every subgroup, and the interaction was tested by likelihood ratio, "
            "with no adjustment for multiplicity."
        )
    return sentences + result.notes


def cutpoint(best: BestCut, title: str, cuts: int) -> list[str]:
    return [
        f"{cuts} cut-points of {title} between its 10th and 90th percentiles were tried on "
        f"{best.events:,} events, and the one with the largest log-rank statistic was kept.",
        f"Its p-value was corrected by repeating the search on {best.permutations:,} permutations. "
        "The Kaplan-Meier curves at that cut overstate the difference.",
    ]
