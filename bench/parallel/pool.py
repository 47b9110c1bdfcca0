"""Worker processes, on this machine or a Dask cluster, behind `concurrent.futures`."""

import os
import pickle
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from queue import LifoQueue
from typing import Any, Protocol, TypeVar

import loky
from loky.backend import resource_tracker

from bench.options import Compute
from bench.parallel.cluster import ClusterPool
from bench.parallel.guard import ONE_THREAD, Failure, guarded
from protocols.errors import InputError

ATTEMPTS = 3
Job = TypeVar("Job")


class Pool(Protocol):
    """`submit` runs `work(job, data)`. Its future gives what that returns, or a `Failure`."""

    size: int

    def submit(self, work: Callable[[Any, Any], Any], job: Any) -> Future[Any]: ...
    def close(self) -> None: ...


@contextmanager
def open_pool(compute: Compute, data: Any, uses_torch: bool) -> Iterator[Pool]:
    """Torch and the boosters get separate pools: their OpenMP runtimes crash together on macOS."""
    if compute.scheduler:
        pool: Pool = ClusterPool(compute.scheduler, data)
    else:
        pool = LocalPool([{}] * (compute.jobs or loky.cpu_count()), data)
        if uses_torch and compute.device != "cpu":
            pool = _on_gpus(pool, compute, data)
    with closing(pool):
        yield pool


def outcomes(
    pool: Pool, work: Callable[[Job, Any], Any], jobs: Sequence[Job]
) -> Iterator[tuple[Job, Any]]:
    """Each job with its result or `Failure`, as they finish."""
    futures = {pool.submit(work, job): job for job in jobs}
    for future in as_completed(futures):
        try:
            outcome = future.result()
        except Exception as error:  # the cluster gave up on it
            outcome = Failure(type(error).__name__, str(error))
        yield futures[future], outcome


@contextmanager
def removed_if_killed(folder: Path) -> Iterator[None]:
    """Have loky's resource tracker, which outlives this process, remove a temporary folder."""
    resource_tracker.register(str(folder.resolve()), "folder")
    try:
        yield
    finally:
        resource_tracker.unregister(str(folder.resolve()), "folder")


class LocalPool:
    """A process for each environment. One that dies is replaced, and disturbs no other."""

    def __init__(self, environments: Sequence[dict[str, str]], data: Any) -> None:
        self.size = len(environments)
        # Pickled now: jobs are sent from other threads, while the caller goes on using the data.
        self._data = pickle.dumps(data, pickle.HIGHEST_PROTOCOL)
        self._threads = ThreadPoolExecutor(self.size)
        self._workers = [_Worker(environment) for environment in environments]
        # Last in, first out, so that a process starts only when the others are busy.
        self._idle: LifoQueue[_Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def submit(self, work: Callable[[Any, Any], Any], job: Any) -> Future[Any]:
        return self._threads.submit(self._run, work, job)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.stop()

    def _run(self, work: Callable[[Any, Any], Any], job: Any) -> Any:
        worker = self._idle.get()
        try:
            return worker.call(_deliver, work, job, self._data)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self, environment: dict[str, str]) -> None:
        # loky would take mapped volumes for a memory leak, and restart the worker.
        self._environment = ONE_THREAD | environment | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
        self._executor: loky.ProcessPoolExecutor | None = None
        self._stopped = False
        self._lock = threading.Lock()

    def call(self, *call: Any) -> Any:
        for _ in range(ATTEMPTS):
            try:
                return self._submit(call).result()
            except loky.BrokenProcessPool:
                self._executor = None
        return Failure(
            "WorkerDied", f"its worker died {ATTEMPTS} times; if memory ran out, lower --jobs"
        )

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if executor := self._executor:
                executor.shutdown(kill_workers=True)

    def _submit(self, call: tuple[Any, ...]) -> Future[Any]:
        with self._lock:
            if self._stopped:
                raise RuntimeError("the pool is closed")
            self._executor = self._executor or loky.ProcessPoolExecutor(
                1, initializer=_start_worker, initargs=(os.getpid(),), env=self._environment
            )
            return self._executor.submit(*call)


def _deliver(work: Callable[[Any, Any], Any], job: Any, data: bytes) -> Any:
    return guarded(work, job, pickle.loads(data))


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent, do not outlive it, and show each warning once."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    # Libraries reset Python's warning registry, so their warnings would repeat in every fit.
    show_once = cache(warnings.showwarning)
    warnings.showwarning = lambda message, *where, **_: show_once(str(message), *where[:3])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _on_gpus(cpu_pool: Pool, compute: Compute, data: Any) -> Pool:
    """A worker for each GPU, or `--jobs` workers spread over them; else the pool as it is."""
    gpus = cpu_pool.submit(_visible_gpus, None).result()
    gpus = [] if isinstance(gpus, Failure) else gpus
    if not gpus and compute.device == "auto":
        return cpu_pool
    cpu_pool.close()
    if not gpus:
        raise InputError("--device cuda: torch finds no GPU here. Use --device cpu.")
    workers = range(compute.jobs or len(gpus))
    return LocalPool([{"CUDA_VISIBLE_DEVICES": gpus[i % len(gpus)]} for i in workers], data)


def _visible_gpus(*_: Any) -> list[str]:
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    return named.split(",")[:count] if named else [str(index) for index in range(count)]
