"""Equations 2 to 4: a Neural ODE carries the visits' latents to a regular grid."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from methods.families.cascade.series import Series

# From latents (rows, width), and the month at which each starts and ends, to their change.
Change = Callable[[Tensor, Tensor, Tensor], Tensor]


class Dynamics(nn.Module):
    """Equations 2 and 3: the `Change` under dz/dt = rate(tanh(hidden(z, t / 10))), t in years.

    Time enters in decades, so that a long follow-up does not saturate the tanh. The rate starts at
    zero, so an untrained alignment carries each latent forward.
    """

    def __init__(self, width: int, steps: int) -> None:
        super().__init__()
        self.hidden, self.rate = nn.Linear(width + 1, width), nn.Linear(width, width)
        self.steps = steps
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.rate.weight)
        nn.init.zeros_(self.rate.bias)

    def forward(self, latents: Tensor, start: Tensor, end: Tensor) -> Tensor:
        """Runge-Kutta's 3/8 rule, with `steps` equal steps for each row.

        An adaptive solver would pick its steps for the whole batch, and a patient's prediction
        would depend on the others in it. We follow the tanh's input `u` in place of z: the result
        is that of torchdiffeq's `rk4`, from one matrix product a stage in place of two.
        """
        years = (end - start)[:, None] / 12
        step = years / self.steps
        by_latent, by_time = self.hidden.weight[:, :-1], self.hidden.weight[:, -1]
        # du/dt = tanh(u) @ feedback + a constant, which adds up to `drift` in a step.
        feedback = (by_latent @ self.rate.weight).T
        drift = step * (by_latent @ self.rate.bias + by_time / 10)
        u = self.hidden(torch.cat([latents, start[:, None] / 12 / 10], 1))
        integral = torch.zeros_like(u)

        def after(share: float, slopes: Tensor, weight: float = 1) -> Tensor:
            return u.add(drift, alpha=share).addmm_(slopes, feedback, alpha=weight)

        for _ in range(self.steps):
            k1 = step * u.tanh()
            k2 = step * after(1 / 3, k1, 1 / 3).tanh_()
            k3 = step * after(2 / 3, k2.sub(k1, alpha=1 / 3)).tanh_()
            k4 = step * after(1, k1 - k2 + k3).tanh_()
            slopes = (k1 + k4).add_(k2 + k3, alpha=3)
            u, integral = after(1, slopes, 1 / 8), integral + slopes
        return torch.addmm(years * self.rate.bias, integral, self.rate.weight.T, alpha=1 / 8)


class Alignment(nn.Module):
    """From the latents of observed visits to those of grid points, and the reconstruction loss.

    A visit belongs to its nearest grid point, so a month-12 visit that took place at month 13.2 is
    carried back to month 12. Each later point is reached from it, up to the next visit's point.
    Visits that share a point are averaged, and the grid ends at the last visit's point.
    """

    def __init__(self, field: Change, grid_months: float) -> None:
        super().__init__()
        self.field, self.grid_months = field, grid_months

    def forward(self, visits: Series, months: Tensor) -> tuple[Series, Tensor]:
        """`months` is (patients, visits), like the mask of `visits`."""
        latents, times = visits.values, visits.rows.pack(months)
        serves = self._serves(visits, times)
        source, point = serves.nonzero(as_tuple=True)
        (earlier,) = (visits.patient[1:] == visits.patient[:-1]).nonzero(as_tuple=True)
        starts = torch.cat([source, earlier])
        ends = torch.cat([point.to(times) * self.grid_months, times[earlier + 1]])
        origins = latents.index_select(0, starts)
        carried = origins + self.field(origins, times[starts], ends)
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
