"""Where the report is computed: on one BLAS thread, and in the processes that the caller offers."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np  # noqa: F401 (loads the BLAS that the controller looks for)
from threadpoolctl import ThreadpoolController

_CONTROLLER = ThreadpoolController()
Work = Callable[[Any, Any], Any]
Share = Callable[[Work, Sequence[Any], Any], list[Any]]  # gives what `in_turn` does


def in_turn(work: Work, jobs: Sequence[Any], data: Any) -> list[Any]:
    return [work(job, data) for job in jobs]


def one_thread() -> AbstractContextManager:
    """On a busy machine, threads make thousands of small matrix products several times slower."""
    return _CONTROLLER.limit(limits=1, user_api="blas")
