"""erlens starters"""

from pathlib import Path
from typing import Annotated

import typer

from erlens.commands.output import progress_on_stderr

app = typer.Typer(help="Rebuild the shipped models from their public data.")
Data = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="See docs/models.md.")]
Out = Annotated[Path, typer.Option(help="The folder to write; models/starter in a checkout.")]


@app.command()
def images(data: Data, out: Out, steps: Annotated[int, typer.Option(min=20)] = 4500) -> None:
    """Train the encoder, its decoder and its two heads, and measure them on held-out data."""
    from erlens.core.training.starter.recipe import train_starters
    from erlens.models.registry import save_model

    for model in train_starters(data, steps, progress_on_stderr("Starter models")):
        save_model(model, out)
        for measured in model.card.performance:
            print(f"{model.card.name}: {measured.what}: {measured.metric} {measured.value}")


@app.command()
def risk(data: Data, out: Out) -> None:
    """Fit the TCGA-BRCA and METABRIC risk models, and test each on unseen patients."""
    from erlens.core.survival.risk_library import save_risk_model
    from erlens.core.training.starter.risk import fit_starter_risk

    for model in fit_starter_risk(data):
        save_risk_model(model, out / "risk")
        print(f"{model.name}: {model.n} patients, {model.events} events")


@app.command()
def practice(out: Out) -> None:
    """Train the synthetic heads and risk model on the practice cohort."""
    from erlens.core.survival.risk_library import save_risk_model
    from erlens.core.training.starter.practice import train_practice_models
    from erlens.models.registry import save_model

    models, risk_model = train_practice_models(progress_on_stderr("Practice models"))
    for model in models:
        save_model(model, out)
        print(f"{model.card.name}: {model.card.evidence}")
    save_risk_model(risk_model, out / "risk")


@app.command()
def ship(run: str, out: Out) -> None:
    """Write a training run's models as the build that users are offered, without its encoder."""
    from erlens.core.training.exporting import ship_run
    from erlens.core.workspace import Workspace

    path = ship_run(Workspace(), run, out.expanduser())
    print(f"Wrote {path} ({path.stat().st_size / 1000:,.0f} KB).")
