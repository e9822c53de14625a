"""What a worklist can be filtered and sorted by."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from erlens.core.analysis.layers import Layer
from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.analysis.scores import Scores
from erlens.core.cases.worklist import STATE_TITLES, Entry
from erlens.core.reports.findings import doubt_text


class WorklistFindings:
    def __init__(self, entries: Sequence[Entry]) -> None:
        # By slide: its state, and what was found on it.
        self.labels: dict[Path, list[str]] = {}
        # By what can be sorted on: the value of each slide that has one.
        self.values: dict[str, dict[Path, float]] = defaultdict(dict)
        # Slides share their models, whose evidence is too slow to judge for each.
        examples = {id(entry.models): entry for entry in entries}
        scoring = {
            models: [layer for layer in entry.layers.values() if layer.card.evidence == "patient"]
            for models, entry in examples.items()
        }
        for entry in entries:
            self.labels[entry.path] = [STATE_TITLES[state := entry.state]]
            if entry.result and state in ("scored", "too_little_tumour"):
                self._add(entry.path, entry.result, scoring[id(entry.models)])

    def _add(self, path: Path, result: Scores, scoring: Sequence[Layer]) -> None:
        labels = self.labels[path]
        labels.append("Tumour found" if result.tumour_mm2 else "No tumour found")
        labels += ["Outline in doubt"] * bool(doubt_text(result)) + ["Edited"] * result.edited
        for name, amount in ({"tumour_mm2": result.tumour_mm2} | result.measurements).items():
            self.values[QUANTITIES[name].title][path] = amount
        for layer in scoring:
            if (value := result.scores.get(layer.key)) is not None:
                self.values[layer.title][path] = value
                labels.append(f"{layer.title}: {layer.card.call(value)}")
