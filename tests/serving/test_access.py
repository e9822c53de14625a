"""A served instance, met as a user would: on loopback, with the password or without."""

import asyncio
import http.client
import os
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import requests
from starlette.responses import PlainTextResponse

from erlens.core import access, jobs
from erlens.core.cases.worklist import worklist
from erlens.core.cohorts.tables import read_bytes
from erlens.core.slides.formats import find_slides, subfolders
from erlens.core.store.analyses import result_key
from erlens.core.store.background import analyse_in_background, job_key
from erlens.core.store.models import active_models
from erlens.core.store.slides import add_slide, choose_folder
from erlens.core.training.recipes import settings_for
from erlens.models.errors import UserError
from erlens.pages.widgets.guard import Guard
from tests.browser.harness import ROOT, serving
from tests.cases.support import analysed
from tests.slides.scanners import mirax
from tests.test_jobs import add, finished

PASSWORD = "a long test password"
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "a" * 22 + "==",
}


def status(url, path, **headers):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)
    connection.request("GET", path, headers=headers)
    return connection.getresponse().status


def slide_paths(workspace, record):
    maps = f"maps/{result_key(record, active_models(workspace, True))}"
    ends = (
        "tiles/8/0_0.jpg",
        "fields/0_0_64_64.jpg",
        "pictures/with-names/map.svg",
        f"{maps}/cells",
        f"{maps}/tissue.png",
    )
    return [f"/slides/{record.id}/{end}" for end in ends]


def test_without_a_password_only_this_computer_is_answered(workspace):
    with serving(workspace.root) as url:
        for path in ("/", "/slide", "/_stcore/health", "/viewer/maps.js"):
            hosts = ("localhost:1", "[::1]", "example.test", "localhost.example.test")
            assert [status(url, path, Host=host) for host in hosts] == [200, 200, 403, 403]
        assert [
            status(url, "/_stcore/stream", Host=host, Origin=f"http://{origin}", **SOCKET)
            for host, origin in (
                ("localhost", "localhost"),
                ("a.test", "a.test"),
                ("localhost", "localhost:9"),
            )
        ] == [101, 403, 403]
        assert status(url, f"/slides/{'0' * 32}/tiles/0/0_0.jpg") == 404


@pytest.mark.parametrize(("client", "expected"), [("127.0.0.1", 200), ("192.0.2.1", 403)])
def test_another_computer_cannot_pass_by_naming_localhost(client, expected):
    sent = []

    async def send(message):
        sent.append(message)

    scope = {
        "type": "http",
        "path": "/",
        "client": (client, 1),
        "headers": [(b"host", b"localhost")],
    }
    asyncio.run(Guard(PlainTextResponse("a page"))(scope, None, send))
    assert sent[0]["status"] == expected
    assert dict(sent[0]["headers"])[b"content-security-policy"].startswith(b"default-src 'self' ")


def test_the_password_guards_every_route_and_the_folders_every_slide(workspace, folder, tmp_path):
    inside = slide_paths(workspace, analysed(workspace, folder / "a.tiff"))
    outside = slide_paths(
        workspace, analysed(workspace, (folder / "b.tiff").rename(tmp_path / "b.tiff"))
    )
    command = [sys.executable, ROOT / "cli.py", "--slides", folder]
    with serving(workspace.root, command, ERLENS_PASSWORD=PASSWORD) as url:
        pages = ["/", "/case", "/viewer/maps.js", "/_stcore/health", *inside]
        others = ["/media/a.pdf", "/thumbnails/a.jpg", "/practice.jpg", "/_stcore/upload_file/a/b"]
        for cookie in ("", "erlens=in", "erlens=in.AAAAAA.AAAA"):
            assert {status(url, path, Cookie=cookie) for path in pages + others} == {401}
            assert status(url, "/_stcore/stream", Cookie=cookie, **SOCKET) == 403
        wrong = requests.post(url, {"password": PASSWORD[:-1]})
        assert (wrong.status_code, len(wrong.cookies)) == (401, 0)
        right = requests.post(f"{url}/slide?slide=1", {"password": PASSWORD}, allow_redirects=False)
        assert right.headers["Location"] == "/slide?slide=1"
        signed = {"Cookie": f"erlens={right.cookies['erlens']}", "Host": "erlens.example.test"}
        assert {status(url, path, **signed) for path in pages} == {200}
        assert status(url, "/_stcore/stream", **signed, **SOCKET) == 101
        assert {status(url, path, **signed) for path in outside} == {404}


@pytest.mark.parametrize("password", ["", "short"])
@pytest.mark.parametrize(
    "command",
    [
        ["cli.py", "--host", "0.0.0.0"],
        ["-m", "streamlit", "run", "app.py", "--server.address=0.0.0.0", "--server.headless=true"],
    ],
)
def test_it_refuses_to_serve_widely_without_a_password(command, password):
    environment = os.environ | {access.PASSWORD: password}
    ended = subprocess.run(
        [sys.executable, *command], cwd=ROOT, env=environment, capture_output=True, timeout=60
    )
    assert ended.returncode != 0
    assert b"needs a password" in ended.stderr


@pytest.mark.parametrize("by", ["link", "linked index", "path"])
def test_a_slides_index_does_not_lead_out(workspace, drawing, tmp_path, monkeypatch, by):
    path = mirax(tmp_path / "served" / "a.mrxs", drawing.pixels[:256, :256])
    monkeypatch.setenv(access.FOLDERS, str(path.parent))
    add_slide(workspace, path)
    data, index = (path.with_suffix("") / name for name in ("Data0000.dat", "Slidedat.ini"))
    data.rename(tmp_path / data.name)
    if by == "link":
        data.symlink_to(tmp_path / data.name)
    elif by == "linked index":
        index.symlink_to(index.rename(tmp_path / index.name))
    else:
        index.write_text(index.read_text().replace("=Data", "=../../Data"))
    with pytest.raises(UserError, match="outside the folders"):
        add_slide(workspace, path)
    assert len(worklist(workspace, find_slides(path.parent))) == 1


def test_links_and_typed_paths_do_not_lead_out(workspace, folder, tmp_path, monkeypatch, workers):
    private = tmp_path / "folder-private"
    private.mkdir()
    hidden = shutil.move(folder / "b.tiff", private)
    (folder / "link.tiff").symlink_to(hidden)
    (folder / "linked folder").symlink_to(private)
    (folder / "alias.tiff").symlink_to(folder / "a.tiff")
    # Started by an instance with no limits, it must still obey those of whoever asks.
    jobs.submit(workspace, "first", add, a=1, b=2)
    monkeypatch.setenv(access.FOLDERS, str(folder))
    assert [path.name for path in find_slides(folder)] == ["a.tiff", "alias.tiff"]
    assert subfolders(folder) == []
    for attempt in (
        lambda: add_slide(workspace, folder / "link.tiff"),
        lambda: choose_folder(workspace, f"{folder}/../folder-private"),
        lambda: choose_folder(workspace, f"{folder}/linked folder"),
        lambda: read_bytes(workspace.root / "workspace.json"),
        lambda: settings_for("features", {"weights": hidden}),
        lambda: settings_for("features", {"encoder": f"local-dir:{private}"}),
    ):
        with pytest.raises(UserError, match="outside the folders"):
            attempt()
    analyse_in_background(workspace, [hidden], "slides")
    assert "outside the folders" in finished(workspace, job_key(hidden)).message
