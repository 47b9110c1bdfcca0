"""Folds that keep each site, or each phase of a study, on one side."""

import numpy as np

from protocols.errors import InputError
from protocols.hashing import derive_seed
from protocols.patients import Labelled

ATTEMPTS = 20


def whole_sites(data: Labelled, sites: np.ndarray, folds: int, seed: int) -> list[np.ndarray]:
    """Each fold's test patients. Every fold tests on each class, and has it to train on."""
    names, site = np.unique(sites, return_inverse=True)
    if len(names) < folds:
        raise InputError(
            f"split_by has {len(names)} groups to split, too few for {folds} folds. "
            f"Set folds = {max(len(names), 2)} in the protocol, or split by patient."
        )
    counts = np.zeros((len(names), len(data.classes) + 1))  # the last column is the censored
    np.add.at(counts, (site, data.labels), 1)
    for attempt in range(ATTEMPTS):
        draws = np.array([derive_seed(seed, attempt, name) for name in names.tolist()]) / 2**31
        fold = _balance(counts, folds, order=np.argsort(-counts.sum(axis=1) * (0.5 + draws)))
        tested = np.array([counts[fold == number, :-1].sum(axis=0) for number in range(folds)])
        if (tested > 0).all() and (data.class_counts - tested >= 4).all():
            return [np.flatnonzero(fold[site] == number) for number in range(folds)]
    raise InputError(
        f"Under split_by, {folds} folds cannot each test on every class and keep it to train on. "
        "Set fewer folds in the protocol, or split by patient."
    )


def _balance(counts: np.ndarray, folds: int, order: np.ndarray) -> np.ndarray:
    """Give each site in turn to the fold that keeps the classes' shares most even."""
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    loads, fold = np.zeros((folds, counts.shape[1])), np.empty(len(counts), int)
    for site in order:
        # Of folds that lack this site's classes alike, the smallest takes it.
        fold[site] = np.lexsort((loads.sum(axis=1), (loads * shares[site]).sum(axis=1)))[0]
        loads[fold[site]] += shares[site]
    return fold
