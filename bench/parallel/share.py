"""Sharing the main process's own work with one helper."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import Any

import loky

from bench.parallel.guard import Failure, deliver
from bench.parallel.process import Imports, Process
from leaderboard.results import Run
from leaderboard.threads import Share, Work, in_turn

HELPED_FROM = 10_000  # test predictions


def report_helper(run: Run) -> AbstractContextManager[Share]:
    """A second process for a report that is long enough to repay its start."""
    passes = run.repeats * (run.protocol.folds if run.external else 1)
    if len(run.rows) * sum(run.class_counts) * passes < HELPED_FROM or loky.cpu_count() == 1:
        return nullcontext(in_turn)
    return helper(("leaderboard.render.contents",))


@contextmanager
def helper(imports: Imports) -> Iterator[Share]:
    """Yields a function that gives `work(job, data)` for each job, in their order.

    This process takes jobs from the front, and the helper, once it is ready, from the back. What
    fails there is done again here, where any error is raised as usual.
    """

    def share(work: Work, jobs: Sequence[Any], data: Any) -> list[Any]:
        left, done, sent = deque(enumerate(jobs)), {}, pickle.dumps(data, pickle.HIGHEST_PROTOCOL)

        def assist() -> None:
            ready.result()
            for place, job in _until_empty(left.pop):
                done[place] = process.call(deliver, work, job, sent)

        assisting = thread.submit(assist)
        for place, job in _until_empty(left.popleft):
            done[place] = work(job, data)
        if len(done) < len(jobs):
            assisting.exception()  # waits
        lost = [n for n in range(len(jobs)) if n not in done or isinstance(done[n], Failure)]
        done |= {place: work(jobs[place], data) for place in lost}
        return [done[place] for place in range(len(jobs))]

    with ThreadPoolExecutor(1) as thread, closing(Process({}, imports)) as process:
        ready = process.start()
        yield share


def _until_empty(take: Callable[[], Any]) -> Iterator[Any]:
    with suppress(IndexError):
        while True:
            yield take()
