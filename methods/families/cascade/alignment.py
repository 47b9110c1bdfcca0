"""Equations 2 to 4: a Neural ODE carries the visits' latents to a regular grid."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torchdiffeq import odeint

from methods.families.cascade.series import Series

# From latents (rows, width) and years since baseline (rows, 1) to their change per year.
Field = Callable[[Tensor, Tensor], Tensor]


class Dynamics(nn.Module):
    """Equation 2. It starts at zero, so an untrained alignment carries each latent forward."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.rate = nn.Linear(width + 1, width), nn.Linear(width, width)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.rate.weight)
        nn.init.zeros_(self.rate.bias)

    def forward(self, latents: Tensor, years: Tensor) -> Tensor:
        # Time is in decades, so that a long follow-up does not saturate the tanh.
        return self.rate(self.hidden(torch.cat([latents, years / 10], 1)).tanh())


def flow(field: Field, latents: Tensor, start: Tensor, end: Tensor, steps: int) -> Tensor:
    """Equation 3 for every row in one call, from its month `start` to its month `end`.

    Each interval is rescaled to [0, 1]. An adaptive solver would pick its steps for the whole
    batch, and a patient's prediction would depend on the others in it.
    """
    origin, span = start[:, None] / 12, (end - start)[:, None] / 12
    shares = torch.linspace(0, 1, steps + 1, dtype=latents.dtype, device=latents.device)
    path = odeint(lambda s, z: span * field(z, origin + s * span), latents, shares, method="rk4")
    return path[-1]


class Alignment(nn.Module):
    """From the latents of observed visits to those of grid points, and the reconstruction loss.

    A visit belongs to its nearest grid point, so a month-12 visit that took place at month 13.2 is
    carried back to month 12. Each later point is reached from it, up to the next visit's point.
    Visits that share a point are averaged, and the grid ends at the last visit's point.
    """

    def __init__(self, field: Field, grid_months: float, steps: int) -> None:
        super().__init__()
        self.field, self.grid_months, self.steps = field, grid_months, steps

    def forward(self, visits: Series, months: Tensor) -> tuple[Series, Tensor]:
        """`months` is (patients, visits), like the mask of `visits`."""
        latents, times = visits.values, visits.rows.pack(months)
        serves = self._serves(visits, times)
        source, point = serves.nonzero(as_tuple=True)
        (earlier,) = (visits.patient[1:] == visits.patient[:-1]).nonzero(as_tuple=True)
        starts = torch.cat([source, earlier])
        ends = torch.cat([point.to(times) * self.grid_months, times[earlier + 1]])
        carried = flow(self.field, latents.index_select(0, starts), times[starts], ends, self.steps)
        on_grid, at_next_visit = carried.split([len(source), len(earlier)])

        # The target is detached, or the loss could be minimised by collapsing all latents.
        errors = (at_next_visit - latents.detach()[earlier + 1]).square()
        shape = (len(visits.mask), serves.shape[1])
        aligned = _mean_by_point(on_grid, visits.patient[source], point, shape)
        return aligned, errors.sum() / max(errors.numel(), 1)

    def _serves(self, visits: Series, times: Tensor) -> Tensor:
        """(observed visits, grid points): whether the point is reached from the visit."""
        own = (times[:, None] / self.grid_months + 0.5).floor().long()
        siblings = visits.holding(own).padded()[visits.patient, :, 0]
        last = siblings.amax(1, keepdim=True)
        following = siblings.where(siblings > own, last + 1).amin(1, keepdim=True)
        points = torch.arange(int(last.max()) + 1 if len(last) else 1, device=times.device)
        return (own <= points) & (points < following)


def _mean_by_point(
    values: Tensor, patient: Tensor, point: Tensor, shape: tuple[int, int]
) -> Series:
    places, row, counts = (patient * shape[1] + point).unique(
        return_inverse=True, return_counts=True
    )
    sums = values.new_zeros(len(places), values.shape[1]).index_add(0, row, values)
    mask = counts.new_zeros(shape[0] * shape[1], dtype=torch.bool).index_fill(0, places, True)
    return Series.of(sums / counts[:, None], mask.view(shape))
