"""A run or a validation as a few lines of text, the same in a terminal and in a notebook."""

from collections.abc import Iterable, Mapping
from typing import Any

from erlens.core.reports.confusion import Confusion
from erlens.core.reports.wording import measurement_text
from erlens.models.evidence import VERDICT_MEANINGS, Measurement


def result_lines(outcomes: Iterable[Mapping[str, Any]], skipped: Mapping[str, str]) -> list[str]:
    lines = [line for each in outcomes for line in _test_lines(each, each["evidence"])]
    return lines + _skipped_lines(skipped)


def validation_lines(result: Mapping[str, Any]) -> list[str]:
    heading, *figures = _test_lines(result, result["verdict"])
    return [
        f"This test of {heading}",
        f"  {VERDICT_MEANINGS[result['verdict']]}",
        *figures,
        *result["matched"],
        *_skipped_lines(result["skipped"]),
        result["pooling"],
        f"The model's evidence level, from all of its tests: {result['evidence']}",
    ]


def _test_lines(outcome: Mapping[str, Any], finding: str) -> list[str]:
    measured = [Measurement(**fields) for fields in outcome["measurements"]]
    name = outcome["model"] + " (synthetic)" * outcome["synthetic"]
    lines = [f"{name}: {finding}, tested on {outcome['n_patients']} patients"]
    lines += [f"  {m.what}: {measurement_text(m)}, {m.n} {m.unit}" for m in measured]
    lines += [
        f"  Called {call['name']}: right in {call['right']:,} of {call['patients']:,} patients"
        for call in outcome["calls"]
    ]
    lines += [
        f"  Mes against endocrine resistance, by {unit}: {Confusion(**counted).sentence()}"
        for unit, counted in outcome["response"].items()
    ]
    return lines + [f"  {note}" for note in outcome["notes"]]


def _skipped_lines(skipped: Mapping[str, str]) -> list[str]:
    return [f"Skipped {name}: {reason}" for name, reason in skipped.items()]
