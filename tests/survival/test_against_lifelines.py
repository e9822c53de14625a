"""Seeded cohorts with many ties and some zero times."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import logrank_test, multivariate_logrank_test
from lifelines.utils import concordance_index, restricted_mean_survival_time
from scipy.stats import chi2

from erlens.core.cohorts.cohort import About, Cohort
from erlens.core.cohorts.selection import Sample
from erlens.core.survival.concordance import concordance, with_influence
from erlens.core.survival.cox import fit_cox
from erlens.core.survival.cutpoint import search_cutpoint
from erlens.core.survival.kaplan_meier import Z95, Curve
from erlens.core.survival.logrank import holm, logrank, pair_p
from erlens.core.survival.regression import regress


@pytest.fixture(params=range(3))
def cohort(request):
    rng = np.random.default_rng(request.param)
    x = np.column_stack([rng.normal(size=300).round(1), rng.integers(3, size=300)])
    death, leaving = rng.exponential(30 / np.exp(x @ [0.5, -0.3])), rng.uniform(0, 80, 300)
    return np.minimum(death, leaving).round(), death < leaving, x


def test_kaplan_meier(cohort):
    months, event, _ = cohort
    ours, theirs = Curve.fit(months, event), KaplanMeierFitter().fit(months, event)
    assert ours.survival == pytest.approx(
        theirs.survival_function_.loc[ours.months].squeeze().to_numpy()
    )
    alive = ours.survival > 0
    assert np.c_[ours.low, ours.high][alive] == pytest.approx(
        theirs.confidence_interval_.loc[ours.months[alive]].to_numpy()
    )
    assert ours.median().value == theirs.median_survival_time_
    assert ours.restricted_mean(40.5)[0] == pytest.approx(
        restricted_mean_survival_time(theirs, 40.5), rel=1e-3
    )


def test_logrank(cohort):
    months, event, x = cohort
    first = x[:, 1] == 0
    theirs = multivariate_logrank_test(months, first, event).p_value
    assert pair_p(months, event, first) == pytest.approx(theirs)
    # A third group, censored before any event, changes nothing.
    early = logrank(np.append(months + 1, 0), np.append(event, False), np.append(first, 2))
    assert (early.df, early.p) == (1, pytest.approx(theirs))


def test_cox(cohort):
    months, event, x = cohort
    ours = fit_cox(months, event, x, ["a", "b"])
    theirs = CoxPHFitter().fit(pd.DataFrame(x).assign(t=months, e=event), "t", "e")
    assert ours.coef == pytest.approx(theirs.params_.to_numpy(), rel=1e-4)
    assert ours.se == pytest.approx(theirs.standard_errors_.to_numpy(), rel=1e-4)
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood_)


def test_concordance_and_its_direction(cohort):
    months, event, x = cohort
    value = concordance(months, event, x[:, 0]).value
    assert value == pytest.approx(concordance_index(months, -x[:, 0], event))
    assert value > 0.55


@pytest.mark.parametrize(("add", "terms"), [("score", ["score"]), ("kind", ["kind_b", "kind_c"])])
def test_what_a_column_adds_is_judged_on_the_same_patients(cohort, add, terms):
    months, event, x = cohort
    kinds = np.array(list("abc"))[x[:, 1].astype(int)]
    rows = pd.DataFrame({"base": x[:, 0], "score": x[:, 1], "kind": kinds})
    rows = rows.assign(patient=rows.index.astype(str), os_months=months, os_event=1.0 * event)
    rows.loc[:39, add] = None
    sample = Sample.of(Cohort(About(name="", source=""), rows))
    added = regress(sample, "os", ["base"], add=[add])[0].added
    complete = pd.get_dummies(rows.dropna(), columns=["kind"], dtype=float)
    without, full = (
        CoxPHFitter().fit(complete[[*used, "os_months", "os_event"]], "os_months", "os_event")
        for used in (["base"], ["base", *terms])
    )
    assert (added.n, added.events) == (260, event[40:].sum())
    ratio = 2 * (full.log_likelihood_ - without.log_likelihood_)
    assert added.lr_p == pytest.approx(chi2.sf(ratio, len(terms)), rel=1e-5)
    gain = full.concordance_index_ - without.concordance_index_
    assert added.delta_c == pytest.approx(gain, abs=1e-4)


def test_the_interval_of_a_gain_in_c_against_every_pair_and_the_bootstrap(cohort):
    months, event, x = cohort
    before, after = x[:, 0], (x @ [0.5, -0.3]).round(9)
    tied_with_censored = (months[:, None] == months) & ~event
    comparable = event[:, None] * ((months[:, None] < months) | tied_with_censored) * 1.0
    won = comparable * (np.sign(after[:, None] - after) - np.sign(before[:, None] - before)) / 2

    def gain(weights):
        return weights @ won @ weights / (weights @ comparable @ weights)

    ones = np.ones(len(months))
    influence = [(gain(ones + step) - gain(ones - step)) / 2e-4 for step in 1e-4 * np.diag(ones)]
    resamples = np.random.default_rng(0).multinomial(len(ones), ones / len(ones), 1000)
    old, new = (with_influence(months, event, risk) for risk in (before, after))
    value, low, high = new.gain_over(old)
    assert value == pytest.approx(gain(ones))
    assert (value - low) / Z95 == pytest.approx(np.linalg.norm(influence), rel=1e-6)
    assert (high - value) / Z95 == pytest.approx(np.std([gain(w) for w in resamples]), rel=0.1)


def test_every_cut_of_the_search(cohort):
    months, event, x = cohort
    search = search_cutpoint(months, event, x[:, 0], 200)
    lows = [x[:, 0] <= cut for cut in search.cuts]
    assert search.chi2 == pytest.approx(
        [
            logrank_test(months[low], months[~low], event[low], event[~low]).test_statistic
            for low in lows
        ]
    )
    assert 0.1 <= search.share_low.min() < search.share_low.max() <= 0.905
    assert search.corrected_p == 1 / 201


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03])) == pytest.approx([0.06, 0.03, 0.06])
