"""How a fit's time and memory grow with ten times the patients, or ten times the visits.

Epochs and boosting rounds are fixed, so that both sides do the same work for each patient. Memory
is the process's peak beyond a small warm-up fit.
"""

import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from bench.datasets.simulation import simulate, simulated_dataset
from bench.parallel.guard import ONE_THREAD
from bench.run.fitting import build
from methods import registry
from methods.conformance.follow_up import with_follow_up
from methods.contract import Context
from methods.planted import split
from protocols.conversion import CLASSES
from protocols.patients import Labelled
from protocols.protocol import load_protocol
from protocols.task import make_task

FIXED = {"max_epochs": 2, "max_rounds": 100, "patience": 100}


def cohort(patients: int) -> Labelled:
    study = simulated_dataset(simulate(patients=patients, seed=7))
    return make_task(study.cohort, load_protocol("adni5fold")).data


def with_ten_times_the_visits(data: Labelled) -> Labelled:
    """Each visit ten times, half a month apart, with noise in its scales."""
    old = data.patients
    visits, step = np.divmod(np.arange(10 * len(old.months)), 10)
    scales = old.scales.take(visits)
    noise = np.random.default_rng(0).normal(size=scales.values.shape)
    new = replace(
        old,
        counts=10 * old.counts,
        months=old.months[visits] + step / 2,
        slots=10 * old.slots[visits] + step,
        scales=replace(scales, values=scales.values + noise),
        streams={name: stream.take(visits) for name, stream in old.streams.items()},
    )
    return replace(data, patients=new)


def as_forecast(data: Labelled) -> Labelled:
    """Made-up follow-up for the survival methods, in which the last class converts."""
    converts = data.labels == len(data.classes) - 1
    return with_follow_up(Labelled(data.patients, converts.astype(int), CLASSES), censored=0.25)


def cost(name: str, data: Labelled, small: Labelled) -> tuple[float, float]:
    method = registry.load(name)
    settings = {key: FIXED.get(key, value) for key, value in method.preset("quick").items()}
    marks = []
    for part in (small, data):
        part = as_forecast(part) if method.survival is True else part
        train, validation, test = split(part)
        model = build(method, settings, Context())
        model.fit(train, validation)
        model.predict_proba(test.patients)
        marks.append((time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))
    return marks[1][0] - marks[0][0], (marks[1][1] - marks[0][1]) / 1024


def main() -> None:
    os.environ.update(ONE_THREAD)
    base, small = cohort(1600), cohort(100)
    sizes = base, cohort(16_000), with_ten_times_the_visits(base)
    print("| Method | 1,520 patients | 10x patients | 10x visits |\n|---|---|---|---|")
    # A child inherits its parent's peak memory, so the parent must be a small one.
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(2, context, max_tasks_per_child=1) as pool:
        names = registry.built_in()
        jobs = {name: [pool.submit(cost, name, data, small) for data in sizes] for name in names}
        for name, futures in jobs.items():
            (seconds, memory), *larger = (future.result() for future in futures)
            cells = [f"{s / seconds:.1f}x the time, {m:.0f} MB" for s, m in larger]
            print(
                f"| {name} | {seconds:.2f} s, {memory:.0f} MB | {' | '.join(cells)} |", flush=True
            )


if __name__ == "__main__":
    main()
