"""Deletes a user's model with all that follows from it.

It goes to the bin in one transaction. Its maps, which can be made again, are dropped before that.
The training package is imported when needed, as it would delay the Models page by a second.
"""

from dataclasses import dataclass

from erlens.core.cases import details
from erlens.core.cohorts.cohort import cohorts_scored_by, drop_scores
from erlens.core.history import Change
from erlens.core.store.model_results import drop_results_of, has_results_of
from erlens.core.store.models import deactivate, find_model, library, own_models, remove_model
from erlens.core.store.slides import all_records
from erlens.core.survival.risk_library import (
    find_risk_model,
    own_risk_models,
    remove_risk_model,
    replace_risk_model,
)
from erlens.core.survival.risk_model import RiskModel
from erlens.core.workspace import Workspace
from erlens.models.errors import UserError
from erlens.models.registry import Model


@dataclass(frozen=True)
class Deletion:
    """What the user is asked to agree to."""

    model: Model
    slides: int
    cohorts: list[str]
    risk_models: list[str]
    runs: list[str]

    @property
    def name(self) -> str:
        return self.model.card.name

    @property
    def consequences(self) -> list[str]:
        slides = _counted(self.slides, "slide")
        results = (
            f"The results that used its tumour map go from {slides}, with every score in them. "
            "Analyse those slides again. Drawn regions stay."
            if self.model.card.task == "tumour"
            else f"Its maps and scores go from {slides}, and so from cases, reports and cohorts. "
            "Other models' results and drawn regions stay."
        )
        return [
            *[results] * bool(self.slides),
            *(f"Its held-out scores go from the cohort '{name}'." for name in self.cohorts),
            *(f"The risk model '{n}' needs its scores, and goes too." for n in self.risk_models),
            *(f"Its results go from the training run '{name}'." for name in self.runs),
        ]

    def carry_out(self, workspace: Workspace) -> None:
        from erlens.core.training import forgetting

        name = self.name
        with workspace.lock():
            if not self._still_applies(workspace):
                return
            _switch_off(workspace, name)
        # Slide by slide at first, as holding the lock for all of them would stall other work.
        _drop_results(workspace, name)
        with workspace.lock():
            if not self._still_applies(workspace):
                return
            _switch_off(workspace, name)
            _drop_results(workspace, name)
            change = Change(action="Deleted the model", subject=name, removal=True)
            with workspace.transaction(change):
                drop_scores(workspace, name)
                twin = _twin(workspace, self.model)
                for risk in _fitted_for(workspace, self.model):
                    if twin is None:
                        _delete_risk_model(workspace, risk.name)
                    elif risk == risk.naming(name):
                        replace_risk_model(workspace, risk.naming(twin))
                forgetting.forget_model(workspace, name)
                remove_model(workspace, self.model)

    def _still_applies(self, workspace: Workspace) -> bool:
        """False once a second click or tab has done it. Nothing goes that was not agreed to."""
        if (model := own_models(workspace).get(self.name)) is None:
            return False
        dependants = _dependants(workspace, model)
        if model.digest != self.model.digest or not set(dependants) <= set(self.risk_models):
            raise _changed(self.name)
        return True


@dataclass(frozen=True)
class RiskDeletion:
    model: RiskModel
    cases: int

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def consequences(self) -> list[str]:
        chosen = f"It was chosen for {_counted(self.cases, 'case')}, where the default returns."
        return [chosen] * bool(self.cases)

    def carry_out(self, workspace: Workspace) -> None:
        change = Change(action="Deleted the risk model", subject=self.name, removal=True)
        with workspace.transaction(change):
            if model := own_risk_models(workspace).get(self.name):
                if model.equation != self.model.equation:
                    raise _changed(self.name)
                _delete_risk_model(workspace, self.name)


def plan_deletion(workspace: Workspace, name: str) -> Deletion:
    from erlens.core.training import forgetting

    model = find_model(workspace, name)
    if name not in own_models(workspace):
        raise _shipped(name)
    return Deletion(
        model,
        slides=sum(has_results_of(workspace, record, name) for record in all_records(workspace)),
        cohorts=cohorts_scored_by(workspace, name),
        risk_models=_dependants(workspace, model),
        runs=forgetting.runs_of(workspace, name),
    )


def plan_risk_deletion(workspace: Workspace, name: str) -> RiskDeletion:
    model = find_risk_model(workspace, name)
    if name not in own_risk_models(workspace):
        raise _shipped(name)
    return RiskDeletion(model, len(details.cases_using(workspace, name)))


def _switch_off(workspace: Workspace, name: str) -> None:
    if name in workspace.settings().chosen_models:
        deactivate(workspace, name)


def _drop_results(workspace: Workspace, name: str) -> None:
    """Oldest first, so that the changed slides keep their order among the recent ones."""
    for record in reversed(all_records(workspace)):
        drop_results_of(workspace, record.id, name)


def _delete_risk_model(workspace: Workspace, name: str) -> None:
    from erlens.core.training import forgetting

    details.forget_risk_model(workspace, name)
    forgetting.forget_risk_model(workspace, name)
    remove_risk_model(workspace, name)


def _twin(workspace: Workspace, model: Model) -> str | None:
    """The same weights under another name, which can go on feeding its risk models."""
    others = (other for other in library(workspace).values() if other.digest == model.digest)
    usable = (other.card.name for other in others if other.card.evidence != "failed")
    return next((name for name in usable if name != model.card.name), None)


def _fitted_for(workspace: Workspace, model: Model) -> list[RiskModel]:
    return [r for r in own_risk_models(workspace).values() if r.image_digest == model.digest]


def _dependants(workspace: Workspace, model: Model) -> list[str]:
    return [] if _twin(workspace, model) else [r.name for r in _fitted_for(workspace, model)]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _shipped(name: str) -> UserError:
    return UserError(f"'{name}' comes with ERLens, and cannot be deleted.")


def _changed(name: str) -> UserError:
    return UserError(f"'{name}' has changed meanwhile, and was not deleted. Ask again.")
