"""One BLAS thread for the statistics."""

from contextlib import AbstractContextManager

import numpy as np  # noqa: F401 (loads the BLAS that the controller looks for)
from threadpoolctl import ThreadpoolController

_CONTROLLER = ThreadpoolController()


def one_thread() -> AbstractContextManager:
    """On a busy machine, threads make thousands of small matrix products several times slower."""
    return _CONTROLLER.limit(limits=1, user_api="blas")
