import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from benchmarks.alignment import one_by_one
from methods.families.cascade.alignment import Alignment, Dynamics
from methods.families.cascade.series import Series
from tests.methods.cascade.support import padded, scrambled

MONTHS = [[0, 13.2, 22.5], [0], [0, 5.1, 7.9, 30.4], [11, 18]]


def align(field, latents, months=MONTHS):
    mask = padded([[True] * len(visits) for visits in months], False)
    return Alignment(field, 6)(Series.of(latents, mask), padded(months).double())


def random_latents(rows=10, width=2):
    return torch.tensor(np.random.default_rng(0).normal(size=(rows, width)))


def weighted(hidden, rate, steps):
    field = Dynamics(len(rate), steps).double().requires_grad_(False)
    field.hidden.weight.copy_(torch.tensor(hidden))
    field.hidden.bias.zero_()
    field.rate.weight.copy_(torch.tensor(rate))
    return field


def test_a_linear_ode_gives_its_known_solution():
    matrix, z = np.array([[-0.2, 1.0], [-1.0, -0.1]]), random_latents().numpy()
    # So near to zero, the tanh is the identity.
    field = weighted(hidden=np.c_[1e-5 * matrix, [0, 0]], rate=1e5 * np.eye(2), steps=32)
    aligned, loss = align(field, torch.tensor(z))

    def carry(row, start, end):
        return expm(matrix * (end - start) / 12) @ z[row]

    def shared(end):
        return (carry(5, 5.1, end) + carry(6, 7.9, end)) / 2

    expected = [
        *[z[0], carry(0, 0, 6), carry(1, 13.2, 12), carry(1, 13.2, 18), carry(2, 22.5, 24)],
        z[3],
        *[z[4], shared(6), shared(12), shared(18), shared(24), carry(7, 30.4, 30)],
        *[carry(8, 11, 12), z[9]],
    ]
    assert aligned.mask.int().tolist() == [
        [1, 1, 1, 1, 1, 0],
        [1, 0, 0, 0, 0, 0],
        [1, 1, 1, 1, 1, 1],
        [0, 0, 1, 1, 0, 0],
    ]
    np.testing.assert_allclose(aligned.values, expected, atol=1e-6)
    hops = [(0, 0, 13.2), (1, 13.2, 22.5), (4, 0, 5.1), (5, 5.1, 7.9), (6, 7.9, 30.4), (8, 11, 18)]
    errors = [carry(row, start, end) - z[row + 1] for row, start, end in hops]
    assert loss.item() == pytest.approx(np.mean(np.square(errors)), abs=1e-6)


def test_the_field_is_given_real_time():
    """dz/dt = t, in years, has the solution z + (t² - t₀²) / 2."""
    field = weighted(hidden=np.array([[0, 1e-6]]), rate=np.array([[1e7]]), steps=1)
    aligned, _ = align(field, torch.zeros(2, 1).double(), [[12, 36]])
    np.testing.assert_allclose(aligned.values[:, 0], [0, 0.625, 1.5, 2.625, 0], atol=1e-12)


@pytest.mark.parametrize(
    ("steps", "solver", "error"),
    [
        (16, {"method": "dopri5", "rtol": 1e-8, "atol": 1e-9}, 1e-5),
        (1, {"method": "rk4"}, 1e-12),
        (4, {"method": "rk4"}, 1e-12),
    ],
)
def test_the_batched_solve_matches_odeint_for_each_patient(steps, solver, error):
    field, latents = scrambled(Dynamics(4, steps)), random_latents(width=4).requires_grad_()
    aligned, loss = align(field, latents)
    expected, expected_loss = one_by_one(field, latents, MONTHS, steps, **solver)
    torch.testing.assert_close(aligned.values, expected, atol=error, rtol=0)
    torch.testing.assert_close(loss, expected_loss, atol=error, rtol=0)
    ours, theirs = (
        torch.autograd.grad(values.sin().sum() + error, [latents, *field.parameters()])
        for values, error in [(aligned.values, loss), (expected, expected_loss)]
    )
    torch.testing.assert_close(ours, theirs, atol=10 * error, rtol=0)


def test_the_reconstruction_target_is_not_pulled():
    latents = random_latents(2).requires_grad_()
    align(scrambled(Dynamics(2, 1)), latents, [[0, 12]])[1].backward()
    assert latents.grad[0].all()
    assert not latents.grad[1].any()


histories = st.lists(st.lists(st.floats(0, 240), max_size=5).map(sorted), min_size=1, max_size=4)


@given(histories.filter(any))
def test_every_visit_reaches_the_grid_and_only_its_own_patient(months):
    """With no dynamics and one-hot latents, the grid shows which visits it was made from."""
    visits = sum(map(len, months))
    mask = padded([[True] * len(times) for times in months], False).bool()
    series = Series.of(torch.eye(visits).double(), mask)
    aligned, _ = Alignment(lambda z, *_: 0 * z, 6)(series, padded(months).double())
    row, visit = aligned.values.nonzero(as_tuple=True)
    times = torch.tensor([time for times in months for time in times], dtype=torch.float64)
    assert set(visit.tolist()) == set(range(visits))
    assert torch.equal(aligned.patient[row], series.patient[visit])
    assert (times[visit] <= aligned.point[row] * 6 + 3).all()
    for times, points in zip(months, aligned.mask, strict=True):
        on_grid = points.nonzero()[:, 0].tolist()
        assert bool(on_grid) == bool(times)
        if times:
            assert on_grid == list(range(on_grid[0], on_grid[-1] + 1))
            assert abs(on_grid[-1] * 6 - times[-1]) <= 3 + 1e-9
