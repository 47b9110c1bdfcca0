"""The GPUs that torch can use in a worker, and why it cannot use one that is there."""

import os
import re
import warnings
from typing import Any, NamedTuple

# What torch raises on a machine that simply has no GPU, or hides them all.
ABSENT = re.compile("no NVIDIA driver|No (CUDA|HIP) GPUs")
TOO_OLD = re.compile(r"too old \(found version (\d+)\)")


class Gpus(NamedTuple):
    names: list[str]
    problem: str = ""


def find_gpus(*_: Any) -> Gpus:
    import torch

    with warnings.catch_warnings(action="ignore"):  # `_problem` says it, with the remedy
        if not torch.cuda.is_available():
            return Gpus([], _problem() if torch.backends.cuda.is_built() else "")
    count, named = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return Gpus(named.split(",")[:count] if named else [str(index) for index in range(count)])


def _problem() -> str:
    import torch

    try:
        torch.cuda.init()
    except RuntimeError as error:
        if found := TOO_OLD.search(str(error)):
            major, rest = divmod(int(found[1]), 1000)
            return (
                f"The NVIDIA driver is too old for this torch: it supports CUDA "
                f"{major}.{rest // 10}, and torch was built for CUDA {torch.version.cuda}. Update "
                f"the driver, or install a build of torch for CUDA {major}."
            )
        if not ABSENT.search(str(error)):
            return f"CUDA does not start ({error}). Check the driver with nvidia-smi."
    return ""
