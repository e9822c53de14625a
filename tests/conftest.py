import json
import os
import shutil
import socket
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from huggingface_hub import constants

from erlens.commands.root import run
from erlens.core.analysis.pipeline import analyse_slide
from erlens.core.slides.slide import Slide
from erlens.core.sources import web
from erlens.core.sources.practice_slide import Design, draw, write_slide
from erlens.core.store.corrections import set_mpp
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide
from erlens.core.workspace import Workspace
from erlens.models import runtime
from tests.cases.support import analysed
from tests.models.hub import Hub
from tests.models.remembering import remembering
from tests.models.support import train_run
from tests.sources.services import Services

TCGA_FILES = ("data_clinical_patient.txt", "nationwidechildrens.org_clinical_patient_brca.txt")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("ERLENS_TEST_DATA") or Path(__file__).parents[2] / "shared/data")
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No real data at {folder}; set ERLENS_TEST_DATA")
    return folder.resolve()


@pytest.fixture(scope="session")
def compiled_models(tmp_path_factory):
    return tmp_path_factory.mktemp("compiled")


@pytest.fixture(scope="session", autouse=True)
def remembered_tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runtime, "_new_runner", remembering(runtime._new_runner, folder))
        yield
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def services(monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_SECONDS", 0.001)
    with Services() as running:
        for name, address in running.environment.items():
            monkeypatch.setenv(name, address)
        yield running


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """In Hugging Face's place, for this process and those that it starts."""
    with Hub() as running:
        cache = str(tmp_path / "hub")
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, running.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", running.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", cache)
        for name, value in {"ENDPOINT": running.url, "HUB_CACHE": cache, "TOKEN": "none"}.items():
            monkeypatch.setenv(f"HF_{name}", value)
        yield running


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, compiled_models, closed_port):
    monkeypatch.setenv("ERLENS_HOME", str(tmp_path / "home"))
    for service in ("GDC", "CBIOPORTAL", "DATAHUB", "GEO", "GEO_FILES"):
        # No test reaches the real services; without `services` they see no network.
        monkeypatch.setenv(f"ERLENS_{service}_URL", f"http://127.0.0.1:{closed_port}")
    workspace = Workspace()
    workspace.cache.symlink_to(compiled_models)
    return workspace


@pytest.fixture
def erlens(capsys):
    """Runs a command with --json. With `fails`, returns its one line of error."""

    def call(*arguments, fails=False):
        code = run([*map(str, arguments), "--json"])
        out, error = capsys.readouterr()
        assert code == (2 if fails else 0), error
        if fails:
            (line,) = [line for line in error.splitlines() if line.startswith("erlens: ")]
            return line
        return json.loads(out)

    return call


@pytest.fixture(scope="session")
def biopsy(data):
    return data / "slides" / "lobular_biopsy_40x.svs"


@pytest.fixture(scope="session")
def real_models(tmp_path_factory):
    return active_models(Workspace(tmp_path_factory.mktemp("models")), synthetic=False)


@pytest.fixture(scope="session")
def biopsy_analysis(biopsy, real_models, compiled_models):
    return analyse_slide(
        Slide.open(biopsy), real_models, precision="float32", cache=compiled_models
    )


@pytest.fixture(scope="session")
def drawing():
    return draw(Design(seed=99, width=4096, height=3072))


@pytest.fixture(scope="session")
def mes_practice(tmp_path_factory):
    """A second slide, with the opposite phenotype."""
    path = tmp_path_factory.mktemp("practice") / "mes.tiff"
    write_slide(draw(Design(1, 4096, 3072, 0.55, 0.75, pen=False)).pixels, path)
    return path


@pytest.fixture
def folder(tmp_path, practice, mes_practice):
    """a.tiff is Epi and b.tiff is Mes."""
    (tmp_path / "folder").mkdir()
    for name, source in (("a.tiff", practice), ("b.tiff", mes_practice)):
        shutil.copyfile(source, tmp_path / "folder" / name)
    return tmp_path / "folder"


@pytest.fixture
def region(workspace, data):
    """The record of a real, analysed picture of a tumour."""
    path = data / "bcss" / "TCGA-A2-A0D2.jpg"
    set_mpp(workspace, add_slide(workspace, path).id, 0.5)
    return analysed(workspace, path)


@pytest.fixture(scope="session")
def trained_home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ERLENS_HOME", str(folder / "home"))
        train_run(folder)
    return folder / "home"


@pytest.fixture
def trained(workspace, trained_home):
    """The workspace, with the cohort "ours" and the run that `train_run` gives."""
    for part in ("models", "risk_models", "cohorts", "runs"):
        shutil.copytree(trained_home / part, workspace.root / part)
    return workspace


@pytest.fixture
def workers():
    """For tests that queue jobs: their workers end with the test."""
    yield
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "worker" in child.cmdline():
                child.kill()
                child.wait()


@pytest.fixture(scope="session")
def practice(drawing, tmp_path_factory):
    path = tmp_path_factory.mktemp("practice") / "practice.tiff"
    write_slide(drawing.pixels, path)
    return path
