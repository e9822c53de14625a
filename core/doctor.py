"""Tries each thing that an analysis needs. Imports are part of the test, so they are inside."""

import platform
import re
import shutil
import tempfile
from collections.abc import Callable
from typing import NamedTuple

from erlens.core.version import VERSION
from erlens.models.errors import UserError

_LEAST_FREE_BYTES = 2**30


class Finding(NamedTuple):
    ok: bool
    detail: str


def examine() -> dict[str, Finding]:
    system = f"{VERSION}, Python {platform.python_version()}, {platform.platform()}"
    checks = {"device": _device, "openslide": _openslide, "disk": _disk, "models": _models}
    checks["workspace"] = _workspace
    return {"erlens": Finding(True, system)} | {n: _tried(check) for n, check in checks.items()}


def _tried(check: Callable[[], str]) -> Finding:
    try:
        return Finding(True, check())
    except (UserError, OSError, ImportError, RuntimeError) as error:
        return Finding(False, " ".join(str(error).split()))


def _device() -> str:
    import numpy as np

    from erlens.core.workspace import Workspace
    from erlens.models.devices import choose_device, cores
    from erlens.models.registry import starter_encoder
    from erlens.models.runtime import runner_for

    encoder = starter_encoder()
    runner = runner_for(encoder, "auto", Workspace().cache)
    if not np.isfinite(runner(np.full((1, *[encoder.spec.tile_px] * 2, 3), 200, np.uint8))).all():
        raise UserError(f"{runner.device} gives no numbers. Set ERLENS_DEVICE=cpu.")
    return (
        f"{runner.device}, {cores()} cores; a test tile ran. {choose_device().unused_gpu}".strip()
    )


def _openslide() -> str:
    import openslide

    if [int(part) for part in re.findall(r"\d+", openslide.__library_version__)] < [4, 0, 1]:
        raise UserError("OpenSlide is older than 4.0.1, and cannot read CZI. Update openslide-bin.")
    return openslide.__library_version__


def _disk() -> str:
    from erlens.core.workspace import Workspace

    root = Workspace().root
    with tempfile.TemporaryFile(dir=root) as probe:
        probe.write(b"ERLens")
    free = shutil.disk_usage(root).free
    detail = f"{free / 1e9:.1f} GB free at {root}"
    if free < _LEAST_FREE_BYTES:
        raise UserError(f"Only {detail}. Free some space, or set ERLENS_HOME.")
    return detail


def _models() -> str:
    from erlens.core.store.models import active_models
    from erlens.core.survival.risk_library import risk_models
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    active = active_models(workspace, synthetic=False)
    named = [f"{task}: {m.card.name} ({m.card.evidence})" for task, m in active.items()]
    absent = ["er_activity: none"] * ("er_activity" not in active)
    return "; ".join([*named, *absent, f"{len(risk_models(workspace))} risk models"])


def _workspace() -> str:
    """Reading a damaged file sets it aside."""
    from erlens.core import jobs
    from erlens.core.cases.details import details_files
    from erlens.core.cohorts.cohort import stored_cohort, stored_names
    from erlens.core.damage import damaged_folder, files_set_aside
    from erlens.core.store.slides import all_records
    from erlens.core.training.runs import all_runs
    from erlens.core.workspace import Workspace

    workspace = Workspace()
    jobs.check(workspace)
    found = {
        "slides": all_records(workspace),
        "cases with details": details_files(workspace),
        "cohorts": [name for name in stored_names(workspace) if stored_cohort(workspace, name)],
        "runs": all_runs(workspace),
    }
    if damaged := files_set_aside(workspace.root):
        raise UserError(
            f"{' '.join(file.note for file in damaged)} Take what you need from "
            f"{damaged_folder(workspace.root)}, then delete that folder."
        )
    return ", ".join(f"{kind}: {len(each):,}" for kind, each in found.items())
