import h5py
import numpy as np

import erlens as api
from erlens.core.sources.practice_cohort import planted
from erlens.core.store.encoders import encoder_choice, find_encoder
from erlens.core.store.models import add_model, find_model
from erlens.models.registry import Head, Model


def add_head(workspace, name, encoder="kaiko-vits16", seed=0, settings=None, **card):
    """A random head, to test the plumbing. Its card is the practice model's."""
    found = find_encoder(workspace, encoder_choice(encoder, settings or {}))
    weight = np.random.default_rng(seed).normal(0, 0.3, 112 if encoder == "starter" else 48)
    fields = {"name": name, "encoder": found.spec} | card
    own = find_model(workspace, "practice-er-activity").card.model_copy(update=fields)
    add_model(workspace, Model(own, found, Head(weight.astype(np.float32), 0)))
    return find_model(workspace, name)


def train_run(folder, name="run", encoder="starter"):
    """In ERLENS_HOME, on generated features. Gives NAME-eeres, its risk model and NAME-emt.

    Nothing marks the features as synthetic, so the models count as real ones.
    """
    rng, width = np.random.default_rng(0), 112 if encoder == "starter" else 48
    table = planted().rename(columns={"activity": "eeres", "mesenchymal": "emt"})
    (folder / "features").mkdir()
    for row in table.itertuples():
        with h5py.File(folder / "features" / f"{row.patient}.h5", "w") as file:
            signal = np.repeat([row.eeres, row.emt], width // 2)
            file["features"] = rng.normal(signal, 0.5, (3, width))
    table.to_csv(folder / "patients.csv", index=False)
    api.import_cohort("ours", folder / "patients.csv")
    settings = {"encoder": encoder, "head": "linear", "folds": 2}
    api.train(
        name, inputs=folder / "features", cohort="ours", target=["eeres", "emt"], settings=settings
    )
