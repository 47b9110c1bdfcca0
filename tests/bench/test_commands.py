"""The commands that no other test starts as a user would."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import URLError
from urllib.request import urlopen

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from tests.bench.clinic import bench, write_methods
from tests.leaderboard.test_page import OFFLINE

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def first_command(tmp_path_factory, with_mlflow):
    """The README's `make run`, on fewer patients and with one method of each kind of worker."""
    home = tmp_path_factory.mktemp("readme")
    command = "run --methods all --protocol adni5fold"
    assert f"bench {command}" in (ROOT / "README.md").read_text()
    with pytest.MonkeyPatch.context() as patch:
        from bench.datasets.simulation import simulate
        from methods import registry

        few = {name: registry.built_in()[name] for name in ("lr", "at_attn", "last_visit")}
        patch.setattr(registry, "built_in", lambda: few)
        patch.setattr("bench.run.data.simulate", lambda kind, **_: simulate(kind, 60))
        patch.setattr("bench.run.cohort.SMALL_VOLUMES", (8, 8, 8))
        patch.chdir(home)
        assert bench(*command.split(), "--jobs", 1) == 0
    return home


def test_the_readmes_first_command_writes_a_simulated_leaderboard(first_command):
    run = first_command / "runs" / "adni5fold-simulated"
    assert "SIMULATED" in (run / "leaderboard.html").read_text()
    board = pd.read_csv(run / "leaderboard.csv")
    assert set(board.method) == {"lr", "at_attn", "last_visit"}
    assert set(board.imaging) == {"MRI volumes 8x8x8, PET volumes 8x8x8"}
    assert set(pd.read_csv(run / "comparisons.csv").reference) == {"at_attn"}


def test_ui_opens_on_the_ranked_methods_in_a_fresh_browser(first_command):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "bench", "ui", "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    address = f"http://127.0.0.1:{port}"
    try:
        printed = server.stdout.readline().removeprefix("Open ").strip()
        assert printed.startswith(address)
        for _ in range(600):
            with suppress(URLError), urlopen(f"{address}/health"):
                break
            time.sleep(0.2)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=chromium, args=OFFLINE).new_page()
            page.route(lambda url: not url.startswith(address), lambda request: request.abort())
            page.goto(printed)
            page.wait_for_selector("text=last_visit", timeout=120_000)
            board = pd.read_csv(first_command / "runs" / "adni5fold-simulated" / "leaderboard.csv")
            assert page.locator('.ag-row [col-id*="Name"] a').all_inner_texts() == list(
                board.method
            )
            means = page.locator('.ag-row [col-id*="roc_auc_mean"]').all_inner_texts()
            assert [float(mean.rstrip(".…")) for mean in means] == pytest.approx(
                list(board.roc_auc_mean), abs=0.001
            )
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.communicate()


def test_check_method_passes_a_sound_method_and_names_a_fault(tmp_path, capsys):
    mine = write_methods(tmp_path)
    assert bench("check-method", f"{mine}:Mine") == 0
    assert "FAILED" not in capsys.readouterr().out
    assert bench("check-method", f"{mine}:Misspelt") == 1
    failed = [line for line in capsys.readouterr().out.splitlines() if line.startswith("FAILED")]
    assert ["declaration" in line for line in failed] == [True]
