import os
import shutil
import signal
import threading
import time
from unittest.mock import patch

import numpy as np
import pytest
from distributed import Client, LocalCluster

from erlens.core.progress import silent
from erlens.core.sources.practice_slide import write_slide
from erlens.core.store.encoders import encoder_choice, find_encoder
from erlens.core.store.slides import all_records
from erlens.core.training.bags import collect_bags
from erlens.core.training.dataset import Input
from erlens.core.training.extraction import Extraction
from erlens.core.workspace import Workspace
from erlens.models.card import Pooling

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        # Dask sets OMP_NUM_THREADS here too, which would change the sums of later tests.
        patch.dict(os.environ),
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as running,
        Client(running) as client,
    ):
        yield client


@pytest.fixture
def slides(drawing, tmp_path):
    paths = [tmp_path / "in" / f"{number}.tiff" for number in range(8)]
    for number, path in enumerate(paths):
        write_slide(drawing.pixels[512:2560, 600 + 40 * number : 2648 + 40 * number], path)
    return paths


def test_a_worker_killed_midway_loses_and_doubles_nothing(
    erlens, cluster, slides, workspace, tmp_path, monkeypatch
):
    (tmp_path / "in" / "bad.svs").write_bytes(b"junk")
    pids, finished_before = cluster.run(os.getpid), []

    def kill_a_busy_worker():
        while not (done := list(workspace.slides.glob("*/[!.]*.npz"))):
            time.sleep(0.02)
        busy = next(address for address, tasks in cluster.processing().items() if tasks)
        os.kill(pids[busy], signal.SIGKILL)
        finished_before.append(len(done))

    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    arguments = ("analyse", tmp_path / "in", "--out")
    scheduler = ("--scheduler", cluster.scheduler.address)
    assert "bad.svs" in erlens(*arguments, tmp_path / "far", *scheduler, fails=True)
    assert finished_before[0] < len(slides)
    assert len(all_records(workspace)) == len(list(workspace.slides.glob("*/*.npz"))) == len(slides)

    monkeypatch.setenv("ERLENS_HOME", str(tmp_path / "other"))
    Workspace().cache.symlink_to(workspace.cache)
    erlens(*arguments, tmp_path / "near", fails=True)
    far, near = (
        {path.relative_to(out): path.read_bytes() for path in out.glob("*/[!.]*")}
        for out in (tmp_path / "far", tmp_path / "near")
    )
    assert (far == near, len(far)) == (True, 6 * len(slides))


@pytest.mark.parametrize("name", ["starter", "kaiko-vits16"])
def test_features_from_the_cluster_equal_those_from_here(hub, cluster, slides, workspace, name):
    hub.add_kaiko()
    inputs = [Input(path, path.stem) for path in slides[:3]]
    wanted = Extraction(Pooling(), find_encoder(workspace, encoder_choice(name, {})), 0, 0)
    far, _ = collect_bags(workspace, inputs, wanted, silent, cluster.scheduler.address)
    features = [bag.features() for bag in far]
    for bag in far:
        bag.file.unlink()
    shutil.rmtree(workspace.stages)
    near, _ = collect_bags(workspace, inputs, wanted, silent)
    assert far == near
    assert all(
        np.allclose(a, bag.features(), atol=1e-5) for a, bag in zip(features, near, strict=True)
    )


def test_no_scheduler_is_one_line(erlens, practice, tmp_path, closed_port, monkeypatch):
    monkeypatch.setattr("erlens.core.cluster._CONNECT_SECONDS", 1)
    address = ("--scheduler", f"tcp://127.0.0.1:{closed_port}")
    assert "No Dask scheduler" in erlens(
        "analyse", practice, "--out", tmp_path, *address, fails=True
    )
