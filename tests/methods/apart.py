"""A second process for the boosters, which must not meet the torch of other tests."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache


@cache
def _worker():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def apart(function, *arguments):
    return _worker().submit(function, *arguments).result()
