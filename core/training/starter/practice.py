"""The shipped practice models: what the practice preset gives, under fixed names."""

import tempfile
from pathlib import Path

from erlens.core.progress import Progress
from erlens.core.store.models import find_model
from erlens.core.survival.risk_library import find_risk_model
from erlens.core.survival.risk_model import RiskModel
from erlens.core.training.presets import preset_job
from erlens.core.workspace import Workspace
from erlens.models.registry import Model, starter_encoder

_NAMES = {"eeres": "practice-er-activity", "emt": "practice-mes-epi"}
_SUMMARY = "Finds a pattern planted in practice slides. It never runs on a real slide."


def train_practice_models(progress: Progress) -> tuple[list[Model], RiskModel]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        workspace = Workspace(Path(folder))
        outcomes = preset_job(workspace, "practice", "shipped", progress)["outcomes"]
        models = []
        for outcome in outcomes:
            model = find_model(workspace, outcome["model"])
            card = model.card.model_copy(
                update={"name": _NAMES[outcome["target"]], "summary": _SUMMARY}
            )
            # The shipped file, as this workspace's copy is about to be deleted.
            models.append(Model(card, starter_encoder(), model.head))
        risk = find_risk_model(workspace, outcomes[0]["risk_model"])
    assert risk.activity and risk.activity.source
    risk.name, risk.activity.column = "practice-risk", _NAMES["eeres"]
    risk.activity.source = risk.activity.source.model_copy(update={"model": _NAMES["eeres"]})
    return models, risk
