"""AT-Attn at the paper's settings beside a plain loop, on the same patients and epochs.

The plain loop is one process with torch's default threads. Ours is what `bench run` does: workers
of one thread, one a core or one a GPU. Both are timed after a warm-up, from the first model's
construction to the last epoch's validation.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing.synchronize import Barrier
from pathlib import Path

import torch

from benchmarks import yardstick
from benchmarks.yardstick import Work
from methods.contract import Context, Method
from methods.families import at_attn
from protocols.patients import Labelled

FULL_SIZE = (96, 112, 96)
# A training step is three times the 152 GFLOP of a plain forward pass, padding taps included.
FLOP_A_SCAN = 3 * 152e9
SPAWN = multiprocessing.get_context("spawn")

Fold = tuple[Labelled, Labelled]


def fit(method: type[Method], work: Work, fold: Fold) -> float:
    changes = {"max_epochs": work.epochs, "patience": work.epochs, "weights": "random"}
    method(method.preset("paper") | changes, Context(device=work.device)).fit(*fold)
    return yardstick.peak_gigabytes(work.device)


def warm_up(work: Work, fold: Fold, ready: Barrier) -> None:
    torch.set_num_threads(1)
    fit(at_attn.ATAttn, work, fold)
    ready.wait()


def ours(work: Work, methods: list[type[Method]], jobs: int) -> tuple[float, float, int]:
    """Seconds for a fold's epoch of all the methods, a worker's peak GB, and the scans trained."""
    with tempfile.TemporaryDirectory() as folder:
        little, fold = (yardstick.our_fold(w, Path(folder)) for w in (work.warm_up, work))
        ready = SPAWN.Barrier(jobs + 1)
        with ProcessPoolExecutor(jobs, SPAWN, warm_up, (work.warm_up, little, ready)) as pool:
            started = [pool.submit(int) for _ in range(jobs)]
            ready.wait(timeout=600)
            for future in started:
                future.result()
            start = time.perf_counter()
            peak = max(pool.map(partial(fit, work=work, fold=fold), methods * work.folds))
            seconds = (time.perf_counter() - start) / work.folds / work.epochs
    return seconds, peak, int(fold[0].patients.streams["mri"].available.sum())


def plain_loop(work: Work) -> tuple[float, float]:
    with ProcessPoolExecutor(1, SPAWN) as process:
        return process.submit(yardstick.seconds, work).result()


def bfloat16_rate(device: str) -> float:
    """FLOP a second in a large matrix product."""
    matrix = torch.randn(8192, 8192, device=device, dtype=torch.bfloat16)
    times = []
    for _ in range(20):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * 8192**3 / min(times)


def row(name: str, plain: tuple[float, float], fast: tuple[float, ...]) -> None:
    times = f"{plain[0]:.3g} | {fast[0]:.3g} | {plain[0] / fast[0]:.1f}x"
    print(f"| {name} | {times} | {plain[1]:.1f} | {fast[1]:.1f} |", flush=True)


def cached(device: str, jobs: int) -> None:
    work = Work(1520, 5, 3 if device == "cpu" else 10, device)
    plain = plain_loop(work if device == "cpu" else replace(work, folds=2))
    row("`at_attn`, cached embeddings", plain, ours(work, [at_attn.ATAttn], jobs))
    if device != "cpu":
        count = len(at_attn.METHODS)
        name = f"All {count} variants, cached; the plain loop {count} times"
        row(name, (plain[0] * count, plain[1]), ours(work, list(at_attn.METHODS), jobs))


def end_to_end(device: str, jobs: int, patients: int | None) -> None:
    on_cpu = device == "cpu"
    work = Work(patients or (4 if on_cpu else 100), 1, 1 if on_cpu else 10, device, FULL_SIZE)
    plain = plain_loop(work)
    fast = seconds, _, scans = ours(replace(work, folds=jobs), [at_attn.ATAttn], jobs)
    row(f"`at_attn` end to end, {work.patients} patients, {scans} training scans", plain, fast)
    if not on_cpu:
        rate, peak = scans / seconds, bfloat16_rate(device)
        print(
            f"\nEnd to end on the {torch.cuda.get_device_name()}: {rate:.0f} training scans a "
            f"second, validation included, which is {rate * FLOP_A_SCAN / peak:.0%} of its "
            f"measured {peak / 1e12:.0f} TFLOP/s in bfloat16."
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--only", choices=["cached", "end-to-end"])
    parser.add_argument("--jobs", type=int, help="our workers; by default 2, or 1 on a GPU")
    parser.add_argument("--patients", type=int, help="the size of the end-to-end cohort")
    options = parser.parse_args()
    # The plain loop gets every core, whatever the shell says.
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.pop(variable, None)
    jobs = options.jobs or (2 if options.device == "cpu" else 1)
    print("| Seconds a fold and epoch | Plain | Ours | Speed-up | Its GB | Our GB a worker |")
    print("|---|---|---|---|---|---|")
    if options.only != "end-to-end":
        cached(options.device, jobs)
    if options.only != "cached":
        end_to_end(options.device, jobs, options.patients)


if __name__ == "__main__":
    main()
