"""Findings in words, the same in the worklist, on a page and in the report.

Only a model with patient-level evidence gets a number or a call.
"""

from collections.abc import Iterable

from erlens.core.analysis.layers import Layer
from erlens.core.analysis.measurements import QUANTITIES
from erlens.core.analysis.scores import Scores
from erlens.core.cases.pooling import Pooled
from erlens.core.cases.worklist import STATE_TITLES, Entry
from erlens.core.patient_ids import is_primary_tumour
from erlens.core.reports.wording import measurement_text
from erlens.core.store.slides import SlideRecord
from erlens.models.card import ModelCard
from erlens.models.registry import Model

_LEAST_DOUBTFUL_MM2 = 0.1
LEARNT = "A model was trained on this patient, so its score here is flattering."


def call_text(card: ModelCard, value: float | None) -> str | None:
    if card.evidence != "patient" or value is None:
        return None
    call = card.call(value)
    return f"{call[:1].upper()}{call[1:]} ({value:.2f})"


def entry_lines(entry: Entry) -> list[str]:
    if not entry.result or entry.state != "scored":
        return [STATE_TITLES[entry.state]]
    lines = [f"{entry.result.tumour_mm2:.2f} mm² of tumour{', edited' * entry.result.edited}"]
    for key, value in entry.result.scores.items():
        if value is not None and (call := call_text(entry.models[key].card, value)):
            lines.append(f"{entry.layers[key].title}: {call}")
    return lines


def measured(result: Scores) -> dict[str, str]:
    return {name: QUANTITIES[name].form.format(v) for name, v in result.measurements.items()}


def measurement_rows(result: Scores) -> list[tuple[str, str]]:
    """Each title and value, less the area, which is said first."""
    return [(QUANTITIES[n].title, v) for n, v in measured(result).items() if n != "tumour_mm2"]


def pooling_remark(card: ModelCard) -> str:
    """Empty for a score of the tumour, which is what a reader assumes."""
    return "" if card.pooling.over == "tumour" else "Scored over all tissue, not the tumour alone."


def agreement_text(pooled: Pooled) -> str:
    return f"{_agreement(pooled)} {pooling_remark(pooled.model.card)}".strip()


def _agreement(pooled: Pooled) -> str:
    count = len(pooled.slides)
    if count == 1:
        return "From one slide."
    if pooled.discordant:
        calls = " and ".join(dict.fromkeys(pooled.calls))
        return f"The slides disagree: {calls}, {pooled.spread:.2f} apart. Look at each."
    return f"Pooled over {count} slides by tumour area; they are {pooled.spread:.2f} apart."


def shares_text(shares: dict[str, float]) -> str:
    return "Of the tumour: " + ", ".join(f"{share:.0%} {call}" for call, share in shares.items())


def left_out_text(result: Scores) -> str | None:
    areas = {"out of focus": result.blurred_mm2, "of ink": result.ink_mm2}
    parts = [f"{area:.2f} mm² {what}" for what, area in areas.items() if area >= 0.005]
    if count := result.damaged_tiles:
        parts.append(f"{count} damaged tile{'s' * (count > 1)}")
    return f"Left out: {', '.join(parts)}." if parts else None


def doubt_text(result: Scores) -> str | None:
    if result.doubtful_mm2 < max(_LEAST_DOUBTFUL_MM2, result.tumour_mm2 / 4):
        return None
    return (
        f"The model is unsure of {result.doubtful_mm2:.1f} mm² outside the outline. That may be "
        "benign lobules, or tumour unlike its training, such as a frozen section's. Look, and draw "
        "any tumour."
    )


def scale_text(record: SlideRecord) -> str | None:
    if not record.supplied_mpp:
        return None
    stated = f" The file says {record.file_mpp:.4g}." if record.file_mpp else ""
    return f"The scale, {record.supplied_mpp:g} microns per pixel, was supplied.{stated}"


def was_learnt(slides: Iterable[SlideRecord], cards: Iterable[ModelCard]) -> bool:
    """Of one patient's slides. It is asked each time, as a slide can be grouped later."""
    marks = [mark for slide in slides for mark in slide.marks]
    return any(card.task != "tumour" and card.learnt_from(marks) for card in cards)


def cautions(
    record: SlideRecord, cards: Iterable[ModelCard], case: Iterable[SlideRecord] = ()
) -> list[str]:
    """`cards` are those of the models shown, and `case` has the patient's other slides."""
    found = []
    if was_learnt([record, *case], cards):
        found.append(LEARNT)
    if not is_primary_tumour(record.name):
        found.append("By its barcode this is not the primary tumour, so it is not pooled.")
    return found


def layer_words(layer: Layer) -> str:
    """Its title, spelt out for a reader who has not seen the dashboard."""
    spelt = {"mes_epi": "Mesenchymal or epithelial (Mes/Epi) phenotype"}
    return spelt.get(layer.key, layer.title)


def model_text(model: Model) -> str:
    card = model.card
    tested = [m for m in card.performance if m.chance is not None][:1]
    results = "".join(f", {measurement_text(m)} on {m.n:,} held-out {m.unit}" for m in tested)
    named = f"{card.name}, version {model.digest[:8]}{', synthetic' * card.synthetic}"
    return f"{card.title} model: {named}{results}. {card.summary}"
