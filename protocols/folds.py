"""Patient-level folds and the leakage check."""

from dataclasses import dataclass, replace

import numpy as np

from protocols.errors import InputError
from protocols.hashing import derive_seed
from protocols.patients import Labelled
from protocols.sites import whole_sites


class LeakageError(RuntimeError):
    """A patient has two roles in one fold."""


@dataclass(frozen=True)
class Fold:
    """The positions of the patients in each role, ordered by id."""

    repeat: int
    number: int
    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray

    @property
    def roles(self) -> dict[str, np.ndarray]:
        return {"train": self.train, "validation": self.validation, "test": self.test}

    def development(self, data: Labelled) -> Labelled:
        """The training and then the validation patients, with censoring weights of their own."""
        part = data.take(np.concatenate([self.train, self.validation]))
        return replace(part, weights=part.follow_up.weights()) if part.follow_up else part

    def split(self, data: Labelled) -> tuple[Labelled, Labelled, Labelled]:
        roles = np.concatenate(list(self.roles.values()))
        ids, times = np.unique(data.patients.ids[roles], return_counts=True)
        if (times > 1).any():
            raise LeakageError(
                f"These patients have more than one role in repeat {self.repeat}, "
                f"fold {self.number}: {', '.join(ids[times > 1])}"
            )
        development = self.development(data)
        train, validation = np.split(np.arange(len(development)), [len(self.train)])
        return development.take(train), development.take(validation), data.take(self.test)


def make_folds(
    data: Labelled,
    seed: int,
    repeats: int = 1,
    folds: int = 5,
    validation_share: float = 0.2,
    sites: np.ndarray | None = None,
) -> list[Fold]:
    """Stratified folds that depend on ids, labels and the seed alone.

    Patients are shuffled by a hash of their id, not by a library's generator, so that a published
    seed gives the same folds under every version. More repeats leave the earlier ones unchanged.
    With each patient's site in `sites`, a site's patients are all tested in the same fold.
    """
    _check_class_sizes(data, folds)
    ids = data.patients.ids

    def shuffled_by_class(patients: np.ndarray, *salt: int) -> np.ndarray:
        rank = [derive_seed(seed, *salt, patient) for patient in ids[patients].tolist()]
        return patients[np.lexsort((ids[patients], rank, data.labels[patients]))]

    def by_id(patients: np.ndarray) -> np.ndarray:
        return patients[np.argsort(ids[patients])]

    result = []
    for repeat in range(repeats):
        shuffled = shuffled_by_class(np.arange(len(data)), repeat)
        tests = [shuffled[number::folds] for number in range(folds)]
        if sites is not None:
            tests = whole_sites(data, sites, folds, derive_seed(seed, repeat))
        for number, test in enumerate(tests):
            rest = shuffled_by_class(np.setdiff1d(shuffled, test), repeat, number)
            validation = _head_of_each_class(rest, data.labels[rest], validation_share)
            train = np.setdiff1d(rest, validation)
            result.append(Fold(repeat, number, by_id(train), by_id(validation), by_id(test)))
    return result


def _head_of_each_class(patients: np.ndarray, labels: np.ndarray, share: float) -> np.ndarray:
    classes = [patients[labels == label] for label in np.unique(labels)]
    return np.concatenate([c[: np.clip(round(share * len(c)), 1, len(c) - 1)] for c in classes])


def _check_class_sizes(data: Labelled, folds: int) -> None:
    # One in every test fold, and in each fold's other parts one to validate and two to train on.
    needed = max(folds, 6 if folds == 2 else 5)
    sizes = data.class_counts
    for name, size in zip(data.classes, sizes, strict=True):
        if size < needed:
            raise InputError(
                f"Class {name!r} has {size} patients under this protocol, and {folds} folds need "
                f"at least {needed} to reach every part. Add patients or merge the class with "
                "another; `bench data check` shows who was left out."
            )
