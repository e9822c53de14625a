import random
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

from erlens.core import jobs
from erlens.core.sources.practice_slide import write_slide
from erlens.core.store.analyses import result_key
from erlens.core.store.background import analyse_in_background, job_key
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide
from tests.browser.harness import serving
from tests.test_jobs import finished

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("workers")]


def test_ten_viewers_pan_during_an_analysis(workspace, biopsy):
    record = add_slide(workspace, biopsy)
    maps = f"maps/{result_key(record, active_models(workspace, False))}/cells"

    def pan(seed):
        rng, replies, filling = random.Random(seed), [], []
        with requests.Session() as session:
            while jobs.find(workspace, job_key(biopsy)).active:
                level = rng.randint(10, 16)
                x, y = (rng.randrange(-(-(side >> 16 - level) // 510)) for side in (44032, 17408))
                replies.append(session.get(f"{slide}/tiles/{level}/{x}_{y}.jpg").status_code)
                filling.append(session.get(f"{slide}/{maps}").status_code)
                time.sleep(0.2)
        return replies, filling

    with serving(workspace.root) as url, ThreadPoolExecutor(10) as pool:
        slide = f"{url}/slides/{record.id}"
        analyse_in_background(workspace, [str(biopsy)], "slides")
        for replies, filling in pool.map(pan, range(10)):
            assert (set(replies), len(replies) > 3) == ({200}, True)
            assert set(filling[filling.index(200) :]) == {200}
    assert finished(workspace, job_key(biopsy)).state == "done"


def test_memory_stays_level_over_200_slides(workspace, drawing, tmp_path):
    key, used = None, []
    with serving(workspace.root) as url:
        for number in range(200):
            path = tmp_path / f"{number}.tiff"
            write_slide(drawing.pixels[1024:1536, 1024 + number : 2048 + number], path)
            record = add_slide(workspace, path)
            analyse_in_background(workspace, [str(path)], "slides")
            assert finished(workspace, job_key(path)).state == "done"
            key = key or result_key(record, active_models(workspace, True))
            for part in ("tiles/10/0_0.jpg", "tiles/8/0_0.jpg", f"maps/{key}/cells"):
                assert requests.get(f"{url}/slides/{record.id}/{part}").ok
            if number in (29, 199):
                ours = [
                    p for p in psutil.Process().children(recursive=True) if p.status() != "zombie"
                ]
                used.append({p.pid: (p.memory_info().rss, p.num_fds()) for p in ours})
    assert len(used[0]) >= 2
    for pid, (memory, files) in used[0].items():
        # Keeping each slide's pixels would add 260 MB.
        assert used[1][pid][0] - memory < 60e6
        assert used[1][pid][1] - files < 30
