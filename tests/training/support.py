import h5py
import numpy as np
import pandas as pd


def feature_files(folder, patients=40, first=0, width=8, signal=1.0):
    """Synthetic features that carry `signal` times the EMT score. Returns the table of labels."""
    rng = np.random.default_rng(first)
    folder.mkdir()
    labels = pd.DataFrame({"patient": [f"synthetic{at}" for at in range(first, first + patients)]})
    labels["emt"] = rng.normal(size=patients).round(3)
    for patient, emt in labels.to_numpy():
        with h5py.File(folder / f"{patient}.h5", "w") as file:
            file["features"] = rng.normal(size=(6, width)) + signal * emt
    labels.to_csv(folder.with_suffix(".csv"), index=False)
    return folder.with_suffix(".csv")
