import json
import os
import socket
from pathlib import Path

import pytest

from commands.root import run
from core.analysis.active_models import active_models
from core.analysis.analyse import analyse_slide
from core.slides.slide import Slide
from core.sources import web
from core.sources.practice_slide import Design, draw, write_slide
from core.workspace import Workspace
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


@pytest.fixture(scope="session")
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def services(monkeypatch):
    monkeypatch.setattr(web, "FIRST_WAIT_SECONDS", 0.001)
    with Services() as running:
        for service, path in (("GDC", ""), ("CBIOPORTAL", "/api"), ("DATAHUB", "")):
            monkeypatch.setenv(f"ERLENS_{service}_URL", running.url + path)
        yield running


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch, compiled_models, closed_port):
    monkeypatch.setenv("ERLENS_HOME", str(tmp_path / "home"))
    for service in ("GDC", "CBIOPORTAL", "DATAHUB"):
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
def practice(drawing, tmp_path_factory):
    path = tmp_path_factory.mktemp("practice") / "practice.tiff"
    write_slide(drawing.pixels, path)
    return path
