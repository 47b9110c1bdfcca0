"""The worker pool on a Dask cluster."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from bench.parallel.guard import guarded
from protocols.errors import InputError

CONNECT_SECONDS = 10


class ClusterPool:
    def __init__(self, address: str, data: Any) -> None:
        try:
            from distributed import Client

            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except ImportError:
            raise InputError(
                "--scheduler needs the cluster extra: pip install '.[cluster]' in the checkout."
            ) from None
        except (OSError, ValueError) as error:
            raise InputError(f"--scheduler {address}: {error}") from None
        self.size = max(len(self._client.nthreads()), 1)
        # Submitted and not scattered, so that the scheduler can recompute it if its workers die.
        self._data = self._client.submit(_Parcel(data).open, pure=False)
        self._executor = self._client.get_executor(pure=False)

    def submit(self, work: Callable[[Any, Any], Any], job: Any) -> Future[Any]:
        return self._executor.submit(_deliver, _Parcel((work, job)), self._data)

    def close(self) -> None:
        self._executor.shutdown(wait=False)
        self._client.close()


class _Parcel:
    """An opaque wrapper, so that Dask does not traverse our dataclasses in search of futures."""

    def __init__(self, content: Any) -> None:
        self._content = content

    def open(self) -> Any:
        return self._content


def _deliver(parcel: _Parcel, data: Any) -> Any:
    work, job = parcel.open()
    return guarded(work, job, data)
