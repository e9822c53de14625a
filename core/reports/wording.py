"""Numbers as they are printed, the same on a page and on the command line."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from erlens.core.cohorts.selection import Sample
from erlens.core.survival.kaplan_meier import Estimate
from erlens.core.survival.risk_model import EVENTS, Validation
from erlens.models.card import Measurement

if TYPE_CHECKING:
    from erlens.core.cohorts.characteristics import Correlation


def p_value(p: float) -> str:
    return "< 0.0001" if p < 1e-4 else f"{p:.2g}"


def p_phrase(p: float) -> str:
    return f"p {p_value(p)}" if p < 1e-4 else f"p = {p_value(p)}"


def permutation_p_phrase(p: float, permutations: int) -> str:
    """Where no shuffle did as well, all that is known is that p is below one in that many."""
    return f"p < {1 / permutations:.2g}" if p * permutations < 1 else p_phrase(p)


def population(sample: Sample) -> str:
    """The cohort and its subgroup, as a figure's title."""
    about = sample.cohort.about
    name = about.name + " (synthetic)" * (about.synthetic and bool(about.name))
    return ": ".join(filter(None, [name, sample.filters_in_words()]))


def listing(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def with_limits(estimate: Estimate, form: str = ".2f", absent: str = "not reached") -> str:
    value, low, high = (absent if number is None else format(number, form) for number in estimate)
    return value if estimate.low is None and estimate.high is None else f"{value} ({low} to {high})"


def years(months: int) -> str:
    return f"{months // 12} year{'s' * (months != 12)}"


def time_left(seconds: float) -> str:
    if seconds < 90:
        return f"About {max(seconds, 1):.0f} s left"
    return (
        f"About {seconds / 60:.0f} min left"
        if seconds < 5400
        else f"About {seconds / 3600:.1f} h left"
    )


def percent(risk: float) -> str:
    return f"{risk:.0%}" if round(100 * risk) else "Under 1%"


def length_text(microns: float) -> str:
    return f"{microns / 1000:.2f} mm" if microns >= 1000 else f"{microns:.{int(microns < 20)}f} µm"


def validation_sentence(validation: Validation) -> str:
    index = Estimate(validation.concordance, *validation.concordance_interval)
    chosen = validation.chosen and not validation.by_site
    about = [validation.chosen] * bool(chosen) + [validation.era] * bool(validation.era)
    who = validation.cohort + f" ({'; '.join(about)})" * bool(about)
    return (
        f"C-index {with_limits(index, absent='unknown')} on {validation.n:,} patients of "
        f"{who}, with {validation.events:,} events ({EVENTS[validation.endpoint]})."
    )


def calibration_sentence(validation: Validation) -> str:
    """Over the groups of patients that were followed for long enough."""
    known = [g for g in validation.calibration if g.observed.value is not None]
    if not (total := sum(group.n for group in known)):
        return ""
    predicted = sum(group.n * group.predicted for group in known) / total
    observed = sum(group.n * (group.observed.value or 0) for group in known) / total
    when = years(validation.horizon or 0)
    return f"It predicted {predicted:.0%} within {when}, and {observed:.0%} was observed."


def correlation_sentence(found: "Correlation") -> str:
    return (
        f"Pearson r = {with_limits(Estimate(found.pearson, *found.interval))}, "
        f"{p_phrase(found.pearson_p)}. Spearman rho = {found.spearman:.2f}, "
        f"{p_phrase(found.spearman_p)}. {found.n:,} patients."
    )


def measurement_text(measured: Measurement) -> str:
    estimate = Estimate(measured.value, *(measured.interval or (None, None)))
    return f"{measured.metric} {with_limits(estimate)}"
