"""Worker processes, on this machine or a Dask cluster, behind `concurrent.futures`."""

import pickle
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path
from queue import LifoQueue
from typing import Any, Protocol, TypeVar

import loky
from loky.backend import resource_tracker

from bench.options import Compute
from bench.parallel.cluster import ClusterPool
from bench.parallel.gpus import Gpus, find_gpus
from bench.parallel.guard import Failure, deliver
from bench.parallel.process import Process, take_process
from protocols.errors import InputError

# What the fits import, by whether they use torch.
LIBRARIES = {False: ("sklearn.ensemble",), True: ("torch",)}
Job = TypeVar("Job")


class Pool(Protocol):
    """`submit` runs `work(job, data)`. Its future gives what that returns, or a `Failure`."""

    size: int

    def submit(self, work: Callable[[Any, Any], Any], job: Any) -> Future[Any]: ...
    def close(self) -> None: ...


@contextmanager
def open_pool(compute: Compute, data: Any, uses_torch: bool, delay: float = 0) -> Iterator[Pool]:
    """Torch and the boosters get separate pools: their OpenMP runtimes crash together on macOS."""
    imports = LIBRARIES[uses_torch]
    if compute.scheduler:
        pool: Pool = ClusterPool(compute.scheduler, data)
    else:
        pool = LocalPool([{}] * (compute.jobs or loky.cpu_count()), data, imports, delay)
    with closing(pool):
        gpus = _gpus(pool, compute.device) if uses_torch and compute.device != "cpu" else []
        if compute.scheduler or not gpus:
            yield pool
            return
    # A worker for each GPU, or `--jobs` workers spread over them.
    visible = islice(cycle(gpus), compute.jobs or len(gpus))
    environments = [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in visible]
    with closing(LocalPool(environments, data, imports)) as pool:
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
    """A process for each environment. One that dies is replaced, and disturbs no other.

    Each first loads the modules in `imports`. The last of several joins only after `delay` seconds.
    """

    def __init__(
        self,
        environments: Sequence[dict[str, str]],
        data: Any,
        imports: tuple[str, ...] = (),
        delay: float = 0,
    ) -> None:
        self.size = len(environments)
        # Pickled now: jobs are sent from other threads, while the caller goes on using the data.
        self._data = pickle.dumps(data, pickle.HIGHEST_PROTOCOL)
        self._threads = ThreadPoolExecutor(self.size)
        self._workers = [take_process(environment, imports) for environment in environments]
        # Last in, first out, so that a process starts only when the others are busy.
        self._idle: LifoQueue[Process] = LifoQueue()
        prompt = self._workers[:-1] if delay and self.size > 1 else self._workers
        for worker in reversed(prompt):
            self._idle.put(worker)
        self._late = threading.Timer(delay, self._idle.put, self._workers[-1:])
        if len(prompt) < self.size:
            self._late.start()

    def start(self) -> None:
        """Start the first process ahead of its first job."""
        self._workers[0].start()

    def submit(self, work: Callable[[Any, Any], Any], job: Any) -> Future[Any]:
        return self._threads.submit(self._run, work, job)

    def close(self) -> None:
        self._late.cancel()
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def _run(self, work: Callable[[Any, Any], Any], job: Any) -> Any:
        worker = self._idle.get()
        try:
            return worker.call(deliver, work, job, self._data)
        finally:
            self._idle.put(worker)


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
