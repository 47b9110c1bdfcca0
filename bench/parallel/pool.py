"""Worker processes, on this machine or a Dask cluster, behind `concurrent.futures`."""

import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from queue import LifoQueue
from typing import Any, Protocol, TypeVar

import loky
from loky.backend import resource_tracker

from bench.options import Compute
from bench.parallel.cluster import ClusterPool
from bench.parallel.gpus import Gpus, find_gpus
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
    with closing(pool):
        gpus = _gpus(pool, compute.device) if uses_torch and compute.device != "cpu" else []
        if compute.scheduler or not gpus:
            yield pool
            return
    # A worker for each GPU, or `--jobs` workers spread over them.
    visible = islice(cycle(gpus), compute.jobs or len(gpus))
    with closing(LocalPool([{"CUDA_VISIBLE_DEVICES": gpu} for gpu in visible], data)) as pool:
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
    warnings.filterwarnings("ignore", "CUDA initialization")  # `_gpus` has explained it
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


def _gpus(pool: Pool, device: str) -> list[str]:
    """The GPUs that a worker finds. The user is told of one that torch cannot use."""
    found = pool.submit(find_gpus, None).result()
    names, problem = Gpus([]) if isinstance(found, Failure) else found
    if device == "cuda" and not names:
        raise InputError(
            f"--device cuda: {problem or 'torch finds no GPU here.'} --device cpu needs none."
        )
    if problem:
        print(f"The networks will run on the CPU. {problem}", file=sys.stderr)
    return names
