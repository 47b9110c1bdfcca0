"""CASCADE-Net's batched ODE alignment beside solving each patient in turn."""

import math
import time
import timeit
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchdiffeq import odeint

from methods.families.cascade import Cascade
from methods.families.cascade.alignment import Alignment, Dynamics
from methods.families.cascade.series import Series

PATIENTS, GRID_MONTHS = 32, 6
SCHEDULES = {"months 0, 12, 24": [0, 12, 24], "up to month 72": [0, 6, 12, 24, 36, 48, 72]}


def one_by_one(
    dynamics: Dynamics,
    latents: Tensor,
    months: Sequence[Sequence[float]],
    steps: int,
    **solver: Any,
) -> tuple[Tensor, Tensor]:
    """The aligned latents and the reconstruction loss, solved in real time from each visit."""

    def field(years: Tensor, z: Tensor) -> Tensor:
        return dynamics.rate(dynamics.hidden(torch.cat([z, years.view(1, 1) / 10], 1)).tanh())

    def carry(latent: Tensor, start: float, end: float) -> Tensor:
        if start == end:
            return latent
        years = torch.linspace(start / 12, end / 12, steps + 1, dtype=latent.dtype)
        return odeint(field, latent, years, **solver)[-1]

    aligned, errors = [], []
    for rows, times in zip(latents.split([len(t) for t in months]), months, strict=True):
        visits = list(zip(rows.split(1), times, strict=True))
        nearest = [math.floor(month / GRID_MONTHS + 0.5) for month in times]
        for point in range(nearest[0], nearest[-1] + 1):
            latest = max(p for p in nearest if p <= point)
            sources = [visit for visit, p in zip(visits, nearest, strict=True) if p == latest]
            carried = [carry(*visit, point * GRID_MONTHS) for visit in sources]
            aligned.append(torch.cat(carried).mean(0))
        for visit, (target, month) in pairwise(visits):
            errors.append(carry(*visit, month) - target.detach())
    return torch.stack(aligned), torch.cat(errors).square().mean()


def compare(preset: str, schedule: list[int]) -> list[float]:
    """Milliseconds forward and backward: a call an interval, a call a patient, and one call."""
    width, steps = (Cascade.preset(preset)[name] for name in ("width", "ode_steps"))
    field = Dynamics(width, steps)
    field.rate.reset_parameters()
    alignment = Alignment(field, GRID_MONTHS)
    late = np.random.default_rng(0).uniform(-1.5, 1.5, (PATIENTS, len(schedule)))
    months = torch.tensor(schedule + late * np.sign(schedule), dtype=torch.float32)
    latents = torch.randn(*months.shape, width, requires_grad=True)

    def together(patients: slice) -> tuple[Tensor, Tensor]:
        visits = Series.of(latents[patients].flatten(0, 1), months[patients].isfinite())
        aligned, loss = alignment(visits, months[patients])
        return aligned.values, loss

    def by_patient() -> tuple[Tensor, Tensor]:
        values, losses = zip(*(together(slice(p, p + 1)) for p in range(PATIENTS)), strict=True)
        return torch.cat(values), torch.stack(losses).mean()

    def by_interval() -> tuple[Tensor, Tensor]:
        return one_by_one(field, latents.flatten(0, 1), months.tolist(), steps, method="rk4")

    def milliseconds(solve: Callable[[], tuple[Tensor, Tensor]]) -> float:
        def step() -> None:
            values, loss = solve()
            (values.sum() + loss).backward()

        torch.testing.assert_close(solve(), together(slice(None)), atol=1e-4, rtol=0)
        return 1000 * min(timeit.repeat(step, timer=time.process_time, repeat=3, number=1))

    return [milliseconds(f) for f in (by_interval, by_patient, lambda: together(slice(None)))]


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"| {PATIENTS} patients, ms | A call an interval | A call a patient | Ours | Speed-ups |")
    print("|---|---|---|---|---|")
    for preset in ("paper", "quick"):
        for name, schedule in SCHEDULES.items():
            interval, patient, ours = compare(preset, schedule)
            times = f"{interval:.0f} | {patient:.0f} | {ours:.1f}"
            print(f"| {preset}, {name} | {times} | {interval / ours:.0f}x, {patient / ours:.1f}x |")


if __name__ == "__main__":
    main()
