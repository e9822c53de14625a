"""ERLens: maps of breast H&E slides, and survival. docs/python.md describes this API."""

import importlib
import typing

from erlens.core.version import VERSION
from erlens.models.errors import UserError as UserError

__version__ = VERSION

# A name is listed twice: here for editors and type checkers, and below for Python.
if typing.TYPE_CHECKING:
    from erlens.api.cohorts import Cohort as Cohort
    from erlens.api.cohorts import cohort as cohort
    from erlens.api.cohorts import cohorts as cohorts
    from erlens.api.cohorts import import_cohort as import_cohort
    from erlens.api.encoders import encoders as encoders
    from erlens.api.molecular import signatures as signatures
    from erlens.api.patient_risk import risk as risk
    from erlens.api.slides import analyse as analyse
    from erlens.api.slides import embed as embed
    from erlens.api.survival import save_figure as save_figure
    from erlens.api.training import match_slides as match_slides
    from erlens.api.training import train as train
    from erlens.api.training import validate as validate
else:
    # Each name's module in erlens.api, which is imported on first use so that this one is instant.
    _EXPORTS = {
        "Cohort": "cohorts",
        "analyse": "slides",
        "cohort": "cohorts",
        "cohorts": "cohorts",
        "embed": "slides",
        "encoders": "encoders",
        "import_cohort": "cohorts",
        "match_slides": "training",
        "risk": "patient_risk",
        "save_figure": "survival",
        "signatures": "molecular",
        "train": "training",
        "validate": "training",
    }
    __all__ = ["UserError", "__version__", *_EXPORTS]

    def __getattr__(name: str) -> object:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'erlens' has no attribute '{name}'")
        return getattr(importlib.import_module(f"erlens.api.{_EXPORTS[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
