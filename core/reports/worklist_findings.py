"""What a worklist can be filtered and sorted by."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.cases.worklist import STATE_TITLES, Entry
from erlens.core.reports.findings import doubt_text


def labels_of(entry: Entry) -> list[str]:
    """The slide's state, and what was found on it."""
    labels = [STATE_TITLES[entry.state]]
    if (result := entry.result) and entry.state in ("scored", "too_little_tumour"):
        labels.append("Tumour found" if result.tumour_mm2 else "No tumour found")
        labels += ["Outline in doubt"] * bool(doubt_text(result)) + ["Edited"] * result.edited
        labels += [f"{title}: {call}" for title, _, call in _scores(entry)]
    return labels


def sort_orders(entries: Sequence[Entry]) -> dict[str, dict[Path, float]]:
    """By an order's title, each slide's key in it. A slide with no such finding has none."""
    orders: dict[str, dict[Path, float]] = defaultdict(dict)
    for entry in entries:
        if result := entry.result:
            amounts = {"tumour_mm2": result.tumour_mm2} | result.measurements
            values = [(QUANTITIES[name].title, amount) for name, amount in amounts.items()]
            for title, value in values + [score[:2] for score in _scores(entry)]:
                orders[f"{title}, highest first"][entry.path] = -value
                orders[f"{title}, lowest first"][entry.path] = value
    return orders


def _scores(entry: Entry) -> Iterator[tuple[str, float, str]]:
    """Those of models that were tested on patients: the title, the value and the call."""
    for key, value in entry.result.scores.items() if entry.result else ():
        if value is not None and (card := entry.models[key].card).evidence == "patient":
            yield entry.layers[key].title, value, card.call(value)
