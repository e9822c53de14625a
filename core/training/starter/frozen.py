"""her2st: frozen sections of HER2-positive carcinoma, with the RNA under each of their spots."""

from pathlib import Path

import pandas as pd

HER2ST_MPP = 0.69
# Amplified with ERBB2 in these tumours, so their share of a spot's RNA goes with its carcinoma.
_AMPLICON = ["ERBB2", "GRB7", "MIEN1", "PGAP3", "STARD3"]


def sections(folder: Path) -> list[Path]:
    """A name starts with the patient's letter."""
    return sorted((folder / "her2st").glob("*.jpg"))


def read_spots(section: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each spot's x and y in the picture, and its counts by gene."""
    places = pd.read_csv(section.with_name(f"{section.stem}_spots.csv"), index_col="spot")
    counts = pd.read_csv(section.with_name(f"{section.stem}_counts.tsv.gz"), sep="\t", index_col=0)
    places = places[places.index.isin(counts.index)]
    return places[["x", "y"]], counts.loc[places.index]


def tumour_spots(section: Path) -> pd.DataFrame:
    """Columns x, y and tumour, for the spots whose RNA leaves little doubt."""
    places, counts = read_spots(section)
    amplified = counts.filter(_AMPLICON).sum(axis=1)
    share = amplified / counts.sum(axis=1)
    # RNA spreads, so a spot of stroma has some; it has both a low share and a low count.
    share, amplified = share / share.quantile(0.95), amplified / amplified.quantile(0.95)
    tumour, other = (share > 0.6) & (amplified > 0.4), (share < 0.35) & (amplified < 0.08)
    return places.assign(tumour=tumour)[tumour | other]
