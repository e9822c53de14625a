"""The wheel, away from the checkout. It borrows this environment's dependencies."""

import json
import os
import re
import shutil
import subprocess
import sys

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser.harness import ROOT, serving
from tests.browser.test_cohorts import saved

pytestmark = pytest.mark.slow
# Loaded by the server and its workers alike: records and refuses any use of the network.
NO_NETWORK = """
import os, sys
def refuse(event, arguments):
    host = arguments[1][0] if event == "socket.connect" else arguments[0] if arguments else ""
    if event in ("socket.connect", "socket.getaddrinfo") and host not in ("127.0.0.1", "localhost"):
        open(os.path.join(os.environ["ERLENS_HOME"], "network used"), "a").write(repr(host))
        raise OSError("no network")
sys.addaudithook(refuse)
"""


def install(source, target):
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps"]
    subprocess.run([*pip, "--target", target, source], check=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    source = shutil.copytree(
        ROOT,
        folder / "source",
        ignore=shutil.ignore_patterns(".venv*", ".git", "*_cache", "build", "*.egg-info"),
    )
    install(source, folder / "site")
    shutil.rmtree(source)
    (folder / "site" / "sitecustomize.py").write_text(NO_NETWORK)
    return folder / "site"


def test_the_wheel_holds_the_whole_tree_under_one_name(site):
    added = {path.name.partition("-")[0] for path in site.iterdir()}
    assert added - {"bin", "sitecustomize.py", "__pycache__"} == {"erlens"}
    wanted = [
        path
        for top in ("api", "commands", "core", "models", "pages", ".streamlit")
        for path in (ROOT / top).rglob("*")
    ]
    files = [path.relative_to(ROOT) for path in wanted if path.is_file() and path.suffix != ".pyc"]
    assert [path for path in files if not (site / "erlens" / path).exists()] == []


def test_the_installed_app_works_with_no_network(page, site, tmp_path):
    home, command = tmp_path / "elsewhere", [site / "bin" / "erlens"]
    with serving(home, command, PYTHONPATH=str(site)) as url:
        page.goto(url)
        button = page.get_by_role("button", name="Get a real example")
        expect(button).to_have_css("background-color", "rgb(11, 110, 117)")
        page.get_by_role("button", name="Open the practice slide").click()
        expect(page.get_by_text(re.compile(r"95% interval .* Synthetic"))).to_be_visible()
        page.locator("[data-layer=er_activity]").click()
        expect(page.locator("[data-part=legend]")).to_contain_text("synthetic")
        page.get_by_role("button", name="Case and report").click()
        assert saved(page, "One-page report").read_bytes().startswith(b"%PDF")
        page.get_by_role("button", name="Add to the board").click()
        for name, words in (
            ("Board", "Case 1 of 1"),
            ("Risk", "Age and stage alone give"),
            ("Evidence", "Not measured here"),
            ("Train", "Build the models"),
            ("Cohort", "Log-rank p"),
            ("Models", "starter-tumour"),
        ):
            page.get_by_role("link", name=name, exact=True).click()
            expect(page.get_by_text(words).first).to_be_visible()
        processes = [
            p for p in psutil.Process().children(recursive=True) if "erlens" in str(p.cmdline())
        ]
        assert any(str(site / "erlens" / "cli.py") in p.cmdline() for p in processes)
        assert {
            c.laddr.ip for p in processes for c in p.net_connections() if c.status == "LISTEN"
        } == {"127.0.0.1"}
    environment = os.environ | {"PYTHONPATH": str(site), "ERLENS_HOME": str(home)}
    printed = subprocess.check_output(
        [*command, "analyse", "practice", "--out", "out", "--json"], cwd=home, env=environment
    )
    assert json.loads(printed)["slides"][0]["status"] == "scored"
    assert not (home / "network used").exists()


def test_the_installed_api_lives_beside_a_users_own_packages(site, practice, tmp_path):
    for name in ("models", "core", "api", "commands", "pages"):
        (tmp_path / f"{name}.py").write_text("OWN = True")
    script = (
        "import sys, models; before = list(sys.path); import erlens; "
        f"print(erlens.__file__, erlens.analyse({str(practice)!r}).status); "
        "import core; assert models.OWN and core.OWN and sys.path[:len(before)] == before"
    )
    environment = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment)
    assert printed.decode().split() == [str(site / "erlens" / "__init__.py"), "scored"]
    version = subprocess.check_output([site / "bin" / "erlens", "--version"], env=environment)
    assert (site / f"erlens-{version.decode().split()[1]}.dist-info").exists()


def test_a_git_url_installs_a_working_command(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("Not a git checkout")
    install(f"git+{ROOT.as_uri()}", tmp_path / "site")
    command = [
        tmp_path / "site" / "bin" / "erlens",
        "risk",
        "--age",
        "60",
        "--stage",
        "IIA",
        "--json",
    ]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment)
    assert json.loads(printed)["risk"]["60"] == pytest.approx(0.153, abs=0.001)
