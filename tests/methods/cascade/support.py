import numpy as np
import pytest
import torch

from methods.contract import Context
from methods.families.cascade import METHODS
from methods.neural.batch import Batch, Sizes
from methods.neural.training.seeding import seeded

BY_NAME = {method.name: method for method in METHODS}
SIZES = Sizes(classes=3, scales=2, static=1, mri=3, pet=2)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def method(name, context=None, **settings):
    return BY_NAME[name](BY_NAME[name].preset("quick") | settings, context or Context())


def scrambled(module):
    """In float64, with no weight left at a special starting value."""
    with seeded(0, torch.device("cpu")):
        for parameter in module.double().parameters():
            torch.nn.init.normal_(parameter, std=0.4)
    return module.eval()


def network(name, **settings):
    return scrambled(method(name, **{"width": 6} | settings).build(SIZES))


def padded(rows, fill=0):
    longest = max(map(len, rows))
    return torch.tensor(np.array([[*row, *[fill] * (longest - len(row))] for row in rows]))


def batch(months, scans=None):
    """`scans` has a letter a visit: m for MRI, p for PET, b for both and - for neither.

    A visit's values depend on its position alone.
    """
    scans = scans or ["b" * len(visits) for visits in months]
    seen = padded([[True] * len(visits) for visits in months], False)
    has_mri, has_pet = (
        padded([[c in kinds for c in s] for s in scans], False) for kinds in ("mb", "pb")
    )

    def values(seed, mask, width):
        drawn = [
            np.random.default_rng([seed, p]).normal(size=(mask.shape[1], width))
            for p in range(len(mask))
        ]
        return torch.tensor(np.array(drawn)) * mask[..., None]

    return Batch(
        seen=seen,
        months=padded(months).double(),
        slots=seen.cumsum(1) - 1,
        scales=values(0, seen, SIZES.scales),
        mri=values(1, has_mri, SIZES.mri),
        has_mri=has_mri,
        pet=values(2, has_pet, SIZES.pet),
        has_pet=has_pet,
        static=values(3, seen[:, :1], SIZES.static)[:, 0],
        features=torch.zeros(len(seen), 0),
    )
