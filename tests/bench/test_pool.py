import os
import sys
import time
from contextlib import closing
from operator import call, methodcaller

import psutil
import pytest

from bench.parallel.pool import LocalPool, outcomes
from bench.parallel.process import head_start
from bench.parallel.share import helper


def test_jobs_get_the_data_as_it_was_when_the_pool_opened():
    data = ["before"]
    with closing(LocalPool([{}], data)) as pool:
        data.append("the caller's change")
        pool.submit(call, methodcaller("append", "a job's change")).result()
        assert pool.submit(call, list).result() == ["before"]


def test_the_last_worker_joins_only_work_that_outlasts_its_delay():
    def where(seconds, _):
        time.sleep(seconds)
        return os.getpid()

    for delay, seconds, workers in (60, 0, 1), (0.01, 0.5, 2):
        with closing(LocalPool([{}, {}], None, delay=delay)) as pool:
            assert len({pid for _, pid in outcomes(pool, where, [seconds] * 4)}) == workers


def test_a_pool_takes_over_a_head_start_and_an_unused_one_ends(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    before = set(psutil.Process().children())
    with head_start(("colorsys", "no_such_module")), head_start(()):
        started = {
            p for p in set(psutil.Process().children()) - before if "popen" in str(p.cmdline())
        }
        with closing(LocalPool([{}], None, ("colorsys", "no_such_module"))) as pool:
            pid, loaded = pool.submit(
                lambda *_: (os.getpid(), "colorsys" in sys.modules), 0
            ).result()
    assert loaded
    assert len(started) == 2 and pid in {process.pid for process in started}
    assert not any(process.is_running() for process in started)


def test_shared_work_keeps_its_order_and_what_fails_in_the_helper_is_done_here(tmp_path):
    def work(job, here):
        (tmp_path / str(job)).touch()
        while job == 0 and not (tmp_path / "1").exists():  # so the helper takes all the others
            time.sleep(0.01)
        if job == 2 and os.getpid() != here:
            raise MemoryError
        return job, os.getpid() == here

    with helper(()) as share:
        assert share(work, range(4), os.getpid()) == [(0, True), (1, False), (2, True), (3, False)]
        with pytest.raises(ZeroDivisionError):
            share(divmod, [1, 2], 0)
