import numpy as np
import pytest
from pydantic_core import to_json

from erlens.models.card import ModelCard
from erlens.models.evidence import (
    Effect,
    HeldOutTest,
    Measurement,
    evidence_level,
    pool,
    verdict_of,
)
from erlens.models.roster import Roster


def figures(n, r, within=None, prefix=""):
    """As `evaluate` words them, with Fisher's interval."""

    def one(what, value, unit="patients"):
        low, high = np.tanh(np.arctanh(value) + np.array([-1.96, 1.96]) / np.sqrt(n - 3))
        return Measurement(
            what=prefix + what,
            metric="r",
            value=value,
            interval=(low, high),
            n=n if unit == "patients" else 32 * n,
            unit=unit,
            chance=0,
            in_population_of_use=unit == "patients",
        )

    return (
        one("Patients: emt", r),
        one("Patients, within each site", r if within is None else within),
        one("Tiles of all patients", r, "tiles"),
    )


def made(*results):
    return [
        HeldOutTest(cohort="c", patients=Roster.of([]), measurements=figures(*result))
        for result in results
    ]


HISTORIES = {
    "a small inconclusive test": ([(300, 0.4), (35, 0.1)], "patient"),
    "even after a narrow proof": ([(120, 0.19), (35, -0.1)], "patient"),
    "as many again outweigh a narrow proof": ([(120, 0.19), (60, 0), (60, 0)], "failed"),
    "inconclusive tests add up": ([(40, 0.28), (40, 0.27), (40, 0.29)], "patient"),
    "one lucky test among poor ones": ([(90, 0), (90, 0), (35, 0.4)], "failed"),
    "a large negative test": ([(800, 0.8), (150, 0.02)], "failed"),
    "small ones, negative together": ([(300, 0.8), (35, 0), (35, 0), (35, 0)], "failed"),
    "a small test cannot repair it": ([(120, 0.8), (120, 0.05), (40, 0.9)], "failed"),
    "as many again can": ([(120, 0.8), (120, 0.05), (240, 0.8)], "patient"),
    "weaker elsewhere, but above chance": ([(300, 0.8), (300, 0.3)], "patient"),
    "large, but it agrees with a weak model": ([(900, 0.2), (100, 0.15)], "patient"),
    "only the site, in a large test": ([(300, 0.8), (300, 0.7, 0)], "map-only"),
}


@pytest.mark.parametrize(("results", "level"), HISTORIES.values(), ids=HISTORIES)
def test_tests_are_pooled(results, level):
    assert evidence_level(made(*results)) == level


@pytest.mark.parametrize(
    ("result", "verdict"),
    [
        ((35, 0.5), "beat chance"),
        ((35, 0), "inconclusive"),
        ((35, -0.5), "worse than chance"),
        ((35, 0.5, 0.1), "inconclusive"),
        ((200, 0), "negative"),
    ],
)
def test_a_tests_own_verdict(result, verdict):
    assert verdict_of(*made(result), made((300, 0.5))) == verdict


def test_the_pooled_interval_is_that_of_the_mean_of_all_the_patients():
    def mean_of(n, value):
        return Effect(value - 1.96 / np.sqrt(n), value, value + 1.96 / np.sqrt(n))

    pooled = pool([(100, mean_of(100, 0.5)), (300, mean_of(300, 0.1))])
    assert pooled == pytest.approx(mean_of(400, 0.2))


@pytest.mark.parametrize(
    ("validations", "level"),
    [
        ([("St. Mary", 35, 0.1)], "patient"),
        ([("St. Mary", 35, 0.1), ("St", 300, 0)], "failed"),
        ([("a", 60, 0), ("a", 60, 0.01), ("a", 60, 0.02)], "patient"),
        ([("a", 60, 0), ("b", 60, 0), ("c", 60, 0)], "patient"),
        ([("a", 60, 0), ("b", 60, 0.01)], "failed"),
        ([("a", 300, 0), ("a", 300, 0.6)], "failed"),
        ([("a", 35, 0.6), ("a", 300, 0)], "failed"),
    ],
)
def test_an_earlier_releases_validations_are_pooled(real_models, validations, level):
    listed = figures(300, 0.6) + tuple(
        m for name, n, r in validations for m in figures(n, r, prefix=f"On {name}. ")
    )
    fields = real_models["mes_epi"].card.model_dump(exclude={"validations", "held_out"})
    card = ModelCard(**fields | {"format_version": 2, "performance": listed})
    assert [(test.cohort, test.size) for test in card.validations] == [v[:2] for v in validations]
    assert card.evidence == level
    assert to_json(card.identity()["performance"]) == to_json(listed)
    assert ModelCard.model_validate_json(card.model_dump_json()) == card
