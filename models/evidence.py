"""What a model's tests show, each alone and pooled. docs/training.md explains the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import BaseModel

from erlens.models.roster import Roster

MIN_PATIENTS = 30
# Fewer patients than this can only add to the pool; they cannot refute a model by themselves.
LARGE_TEST = 100
WITHIN_SITE = "within each site"
# As r, or as 2 AUC - 1.
_NEGLIGIBLE_EFFECT = 0.1

Evidence = Literal["failed", "map-only", "patient"]
Verdict = Literal["beat chance", "inconclusive", "worse than chance", "negative"]
VERDICT_MEANINGS: dict[Verdict, str] = {
    "beat chance": "The 95% interval lies above chance, overall and within sites.",
    "inconclusive": "These patients show neither that the model works nor that it does not.",
    "worse than chance": "The scores run the wrong way. Check how the true values are coded.",
    "negative": "A large test that did not beat chance, and rules out the accuracy expected.",
}


class Measurement(BaseModel, frozen=True):
    """One figure measured on data that the model did not learn from."""

    what: str
    metric: str
    value: float
    n: int
    unit: str
    interval: tuple[float, float] | None = None
    # Set on the figures that decide the evidence level: what a useless model would reach.
    chance: float | None = None
    in_population_of_use: bool = False


class HeldOutTest(BaseModel, frozen=True):
    """The model's measurements on one set of patients."""

    cohort: str
    # None where an earlier release did not record them.
    patients: Roster | None = None
    measurements: tuple[Measurement, ...]

    @property
    def on_patients(self) -> list[Measurement]:
        decisive = (m for m in self.measurements if m.chance is not None)
        return [m for m in decisive if m.unit == "patients" and m.in_population_of_use]

    @property
    def on_regions(self) -> list[Measurement]:
        return [m for m in self.measurements if m.chance is not None and m.unit != "patients"]

    @property
    def size(self) -> int:
        """Its patients of the population of use."""
        return max((m.n for m in self.on_patients), default=0)

    def may_include(self, later: "HeldOutTest") -> bool:
        """With no roster, only the cohort's name or the very same figures tell of a repeat."""
        ours, theirs = ([(m.n, m.value) for m in test.on_patients] for test in (self, later))
        return self.patients is None and (self.cohort == later.cohort or ours == theirs)


class Effect(NamedTuple):
    """Scaled so that chance is 0 and a perfect model is 1, as r is already."""

    low: float
    value: float
    high: float


@dataclass(frozen=True)
class _Sample:
    patients: int
    # By whether sites are held fixed. None where it could not be measured.
    effects: dict[bool, Effect | None]

    @classmethod
    def of(cls, test: HeldOutTest, measured: Sequence[Measurement]) -> "_Sample":
        found: dict[bool, list[Effect | None]] = {}
        for m in measured:
            found.setdefault(WITHIN_SITE in m.what, []).append(_effect(m))
        weakest = {
            question: min(filter(None, effects)) if all(effects) else None
            for question, effects in found.items()
        }
        # Regions of one patient are not independent, so they too weigh by their patients.
        return cls(max(test.size, 1), weakest)


def distinct(tests: Sequence[HeldOutTest]) -> list[HeldOutTest]:
    """Of tests that may share patients, the largest; the first of them if they are of a size."""
    kept: list[HeldOutTest] = []
    for test in tests:
        twin = next((earlier for earlier in kept if earlier.may_include(test)), None)
        if twin is None:
            kept.append(test)
        elif test.size > twin.size:
            kept[kept.index(twin)] = test
    return kept


def pooled_tests(tests: Sequence[HeldOutTest]) -> list[HeldOutTest]:
    """Those that decide whether the model works for patients."""
    return [test for test in distinct(tests) if test.size >= MIN_PATIENTS]


def evidence_level(tests: Sequence[HeldOutTest]) -> Evidence:
    """`tests` are in the order in which they were made."""
    if _is_proven(_patient_samples(pooled_tests(tests))):
        return "patient"
    regions = [_Sample.of(test, test.on_regions) for test in distinct(tests) if test.on_regions]
    return "map-only" if _is_proven(regions) else "failed"


def verdict_of(test: HeldOutTest, earlier: Sequence[HeldOutTest]) -> Verdict:
    """What this test shows alone. The `earlier` ones only say what accuracy was expected."""
    return _verdict(_patient_samples([test]), _patient_samples(pooled_tests(earlier)))


def pool(effects: Sequence[tuple[int, Effect]]) -> Effect:
    """The mean weighted by patients, with the MOVER interval (variance estimates recovery).

    Each side's distances add in quadrature, so a single test keeps its own interval.
    """
    total = sum(patients for patients, _ in effects)
    value = sum(patients * effect.value for patients, effect in effects) / total
    below = math.hypot(*(patients * (e.value - e.low) for patients, e in effects)) / total
    above = math.hypot(*(patients * (e.high - e.value) for patients, e in effects)) / total
    # Rounding error must not lift a bound that sits exactly on chance.
    return Effect(round(value - below, 9), value, round(value + above, 9))


def _effect(measured: Measurement) -> Effect | None:
    if measured.interval is None or measured.chance is None:
        return None
    (low, high), chance = measured.interval, measured.chance
    return Effect(*((x - chance) / (1 - chance) for x in (low, measured.value, high)))


def _patient_samples(tests: Sequence[HeldOutTest]) -> list[_Sample]:
    return [_Sample.of(test, test.on_patients) for test in tests]


def _pooled(samples: Sequence[_Sample], question: bool) -> Effect | None:
    effects = [(s.patients, effect) for s in samples if (effect := s.effects.get(question))]
    return pool(effects) if effects else None


def _verdict(samples: Sequence[_Sample], earlier: Sequence[_Sample] = ()) -> Verdict:
    pooled = {question: _pooled(samples, question) for s in samples for question in s.effects}
    if pooled and all(effect and effect.low > 0 for effect in pooled.values()):
        return "beat chance"
    missed = {question: e for question, e in pooled.items() if e and e.low <= 0}
    if sum(sample.patients for sample in samples) >= LARGE_TEST:
        for question, effect in missed.items():
            expected = _pooled(earlier, question)
            if effect.high < max(_NEGLIGIBLE_EFFECT, expected.low if expected else 0):
                return "negative"
    return "worse than chance" if any(e.high < 0 for e in missed.values()) else "inconclusive"


def _is_proven(samples: Sequence[_Sample]) -> bool:
    """A conclusion stands until as many patients again have been tested, or a test refutes it."""
    proven_on = refuted_on = 0
    for count in range(1, len(samples) + 1):
        so_far = samples[:count]
        patients = sum(sample.patients for sample in so_far)
        # The mean alone would let a strong first test carry any number of failures after it.
        if any(_verdict(so_far[at:], so_far[:at]) == "negative" for at in range(count)):
            proven_on, refuted_on = 0, refuted_on or patients
        elif patients >= 2 * refuted_on and _verdict(so_far) == "beat chance":
            proven_on, refuted_on = patients, 0
        elif patients >= 2 * proven_on:
            proven_on = 0
    return proven_on > 0
