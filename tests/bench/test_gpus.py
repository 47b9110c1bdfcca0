"""Torch's answers are mocked, in its own words."""

from concurrent.futures import Future

import pytest
import torch

from bench.options import Compute
from bench.parallel import pool
from protocols.errors import InputError

OLD_DRIVER = (
    "The NVIDIA driver on your system is too old (found version 12080). Please update your GPU "
    "driver by downloading and installing a new version"
)


class InProcess:
    def __init__(self, environments, *_):
        self.environments = environments

    def submit(self, work, job):
        future = Future()
        future.set_result(work(job, None))
        return future

    def close(self):
        pass


@pytest.fixture
def workers(monkeypatch):
    """The workers' environments, where torch has two GPUs or raises `error`."""

    def opened(error=None, **compute):
        def init():
            raise RuntimeError(error)

        monkeypatch.setattr(pool, "LocalPool", InProcess)
        monkeypatch.setattr(torch.version, "cuda", "13.0")
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: error is None)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
        monkeypatch.setattr(torch.cuda, "init", init)
        with pool.open_pool(Compute(**compute), None, uses_torch=True) as chosen:
            return chosen.environments

    return opened


def test_an_old_driver_is_named_with_its_remedy(workers, capsys):
    assert workers(OLD_DRIVER, jobs=1) == [{}]
    told = capsys.readouterr().err
    for part in ("on the CPU", "supports CUDA 12.8", "built for CUDA 13.0", "torch for CUDA 12."):
        assert part in told
    with pytest.raises(InputError, match=r"driver is too old.*Update the driver"):
        workers(OLD_DRIVER, device="cuda")
    workers(OLD_DRIVER, device="cpu")
    assert capsys.readouterr().err == ""


def test_another_fault_of_the_driver_is_quoted(workers, capsys):
    workers("Error 803: system has unsupported display driver / cuda driver combination")
    assert "Error 803" in capsys.readouterr().err


@pytest.mark.parametrize(
    "error", ["Found no NVIDIA driver on your system.", "No CUDA GPUs are available"]
)
def test_a_machine_without_a_gpu_hears_nothing_unless_it_asks_for_one(workers, capsys, error):
    workers(error)
    assert capsys.readouterr().err == ""
    with pytest.raises(InputError, match="finds no GPU"):
        workers(error, device="cuda")


def test_workers_are_spread_over_the_visible_gpus(workers, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert [worker["CUDA_VISIBLE_DEVICES"] for worker in workers(jobs=3)] == ["4", "6", "4"]
    assert len(workers()) == 2
