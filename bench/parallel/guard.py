"""Running one job inside a worker."""

import os
import pickle
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)

_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Failure:
    """An exception as text, since a user's own exception class may not cross processes."""

    kind: str
    message: str
    trace: str = ""
    errno: int | None = None


def guarded(work: Callable[[Any, Any], Any], job: Any, data: Any) -> Any:
    """Run one job at a time on one thread: results must not depend on how a worker was started."""
    os.environ.update(ONE_THREAD)
    with _one_at_a_time, threadpool_limits(1):
        try:
            return work(job, data)
        except (Exception, SystemExit) as error:
            number = error.errno if isinstance(error, OSError) else None
            return Failure(type(error).__name__, str(error), traceback.format_exc(), number)


def deliver(work: Callable[[Any, Any], Any], job: Any, data: bytes) -> Any:
    return guarded(work, job, pickle.loads(data))
