"""Each scale's random intercept and slope, from a linear mixed model over time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from methods.storage.arrays import Fitted
from methods.vectors.base import Vector
from methods.vectors.scaling import Scaler, StaticEncoder
from protocols.patients import Patients

# Of a random effect, in residual SDs. A scale that never changes in a patient has no residual.
LARGEST_SD = 100


@dataclass(frozen=True)
class MixedModels(Fitted):
    """For each scale: value = (intercept + random) + (slope + random) * years + noise."""

    scaler: Scaler
    fixed: np.ndarray  # (scales, 2)
    covariances: np.ndarray  # (scales, 2, 2), of the random effects over the noise's variance

    @classmethod
    def fit(cls, patients: Patients) -> Self:
        scaler = Scaler.fit(patients.scales.values)
        fits = [_maximum_likelihood(sums) for sums in _cross_products(patients, scaler)]
        return cls(scaler, *map(np.array, zip(*fits, strict=True)))

    def __call__(self, patients: Patients) -> np.ndarray:
        """Empirical Bayes estimates (patients, 2 * scales), which are 0 without a measurement."""
        effects = []
        for sums, fixed, covariance in zip(
            _cross_products(patients, self.scaler), self.fixed, self.covariances, strict=True
        ):
            residuals = sums[:, :2] @ np.append(-fixed, 1)
            effects.append(np.einsum("pij,pj->pi", _posterior(sums, covariance)[0], residuals))
        return np.hstack(effects)


@dataclass(frozen=True)
class MixedEffectsVector(Vector):
    """Each scale's random intercept and slope, then the static columns."""

    sources = ("scales", "static", "schedule")

    models: MixedModels
    scaler: Scaler
    static: StaticEncoder

    @classmethod
    def fit(cls, patients: Patients, cache: Path | None = None) -> Self:
        models = MixedModels.fit(patients)
        return cls(models, Scaler.fit(models(patients)), StaticEncoder.fit(patients.static))

    def __call__(
        self, patients: Patients, cache: Path | None = None, impute: bool = True
    ) -> np.ndarray:
        return np.hstack([self.scaler(self.models(patients)), self.static(patients.static, impute)])


def _cross_products(patients: Patients, scaler: Scaler) -> Iterator[np.ndarray]:
    """For each scale, each patient's sums of products of (1, years, value): (patients, 3, 3)."""
    for values in scaler(patients.scales.values, impute=False).T:
        terms = np.column_stack([np.ones(len(values)), patients.months / 12, values])
        terms[np.isnan(values)] = 0
        yield np.add.reduceat(terms[:, :, None] * terms[:, None, :], patients.first)


def _posterior(sums: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's inverse of (G^-1 + Z'Z) and determinant of (I + Z'Z G), for any 2 x 2 G."""
    visits, years, squares = sums[:, 0, 0], sums[:, 0, 1], sums[:, 1, 1]
    adjugate = np.stack([squares, -years, -years, visits], axis=1).reshape(-1, 2, 2)
    spread = np.linalg.det(covariance)
    trace = np.einsum("pij,ji->p", sums[:, :2, :2], covariance)
    determinant = 1 + trace + spread * (visits * squares - years**2)
    return (covariance + spread * adjugate) / determinant[:, None, None], determinant


def _maximum_likelihood(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The fixed effects and the relative covariance, by the profiled deviance (Bates et al., 2015).

    statsmodels' MixedLM gives the same, but loops over patients in Python.
    """
    from scipy.optimize import minimize

    total = sums.sum(axis=0)
    visits = max(total[0, 0], 1)
    typical_years = np.sqrt(total[1, 1] / visits) or 1

    def profile(cholesky: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        factor = np.array([[cholesky[0], 0], cholesky[1:] / typical_years])
        posterior, determinant = _posterior(sums, covariance := factor @ factor.T)
        whitened = total - (sums[:, :, :2] @ posterior @ sums[:, :2]).sum(axis=0)
        fixed = np.linalg.lstsq(whitened[:2, :2], whitened[:2, 2])[0]
        residual = max(whitened[2, 2] - fixed @ whitened[:2, 2], 1e-12)
        return np.log(determinant).sum() / visits + np.log(residual), fixed, covariance

    bounds = [(-LARGEST_SD, LARGEST_SD)] * 3
    return profile(minimize(lambda c: profile(c)[0], [1, 0, 1], bounds=bounds).x)[1:]
