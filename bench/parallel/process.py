"""One worker process on this machine."""

import gc
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import Any

import loky

from bench.parallel.guard import ONE_THREAD, Failure

ATTEMPTS = 3
Imports = tuple[str, ...]


class Process:
    """Starts when it is first needed, loads `imports`, and is replaced if it dies."""

    def __init__(self, environment: dict[str, str], imports: Imports) -> None:
        self._imports = imports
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

    def start(self) -> Future[Any]:
        """The future is done once the imports are."""
        return self._submit((os.getpid,))

    def close(self) -> None:
        with self._lock:
            self._stopped = True
            if executor := self._executor:
                executor.shutdown(kill_workers=True)

    def _submit(self, call: tuple[Any, ...]) -> Future[Any]:
        with self._lock:
            if self._stopped:
                raise RuntimeError("the pool is closed")
            self._executor = self._executor or loky.ProcessPoolExecutor(
                1,
                initializer=_start_worker,
                initargs=(os.getpid(), self._imports),
                env=self._environment,
            )
            return self._executor.submit(*call)


_started: dict[Imports, Process] = {}


@contextmanager
def head_start(imports: Imports) -> Iterator[None]:
    """Start now, on a spare core, a process that a pool inside the block will probably need."""
    try:
        if loky.cpu_count() > 1 and imports not in _started:
            _started.setdefault(imports, Process({}, imports)).start()
        yield
    finally:
        end_head_starts()


def end_head_starts() -> None:
    """Stop those that no pool has taken."""
    while _started:
        _started.popitem()[1].close()


def take_process(environment: dict[str, str], imports: Imports) -> Process:
    """The one that had a head start, or else a new one."""
    if imports in _started and not environment:
        return _started.pop(imports)
    return Process(environment, imports)


def _start_worker(parent: int, imports: Imports) -> None:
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
    # What libraries create stays to the end, so searching it for garbage is a waste.
    gc.disable()
    with suppress(Exception):  # the job that needs the module will report this
        for module in imports:
            import_module(module)
    gc.freeze()
    gc.enable()
