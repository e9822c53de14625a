"""Takes a deleted model out of the runs, so that a later one of its name inherits nothing."""

from erlens.core import jobs
from erlens.core.training.runs import all_runs, job_key, run_folder, save_run
from erlens.core.workspace import Workspace


def runs_of(workspace: Workspace, model: str) -> list[str]:
    return [
        run.request.name
        for run in all_runs(workspace)
        if any(outcome.model == model for outcome in run.outcomes)
    ]


def forget_model(workspace: Workspace, name: str) -> None:
    """Its held-out scores and tests go. A run goes with its last model, which frees its name."""
    for predictions in workspace.runs.rglob(f"{name}.parquet"):
        workspace.history.remove(predictions)
    # A finished validation keeps each patient's score in the queue.
    for job in jobs.find_all(workspace, "").values():
        if isinstance(job.result, dict) and job.result.get("model") == name:
            jobs.forget(workspace, job.key)
    for run in all_runs(workspace):
        rest = [outcome for outcome in run.outcomes if outcome.model != name]
        if rest == run.outcomes:
            continue
        jobs.forget(workspace, job_key(run.request.name))
        if rest:
            save_run(workspace, run.model_copy(update={"outcomes": rest}))
        else:
            workspace.history.remove(run_folder(workspace, run.request.name))


def forget_risk_model(workspace: Workspace, name: str) -> None:
    for run in all_runs(workspace):
        for outcome in run.outcomes:
            if outcome.risk_model == name:
                outcome.risk_model = None
                save_run(workspace, run)
