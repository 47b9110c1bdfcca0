from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocols.errors import InputError
from protocols.folds import LeakageError, make_folds
from protocols.patients import Labelled
from tests.protocols.cohorts import CLASSES, cohort, visit


def labelled(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    histories = {f"p{i:03}": [visit(0), visit(6)][: 1 + i % 2] for i in range(len(labels))}
    return Labelled(cohort(**histories).patients, labels, CLASSES[: len(sizes)])


def members(data, folds):
    return [[data.patients.ids[role].tolist() for role in f.roles.values()] for f in folds]


class_sizes = st.lists(st.integers(6, 60), min_size=2, max_size=3)


@given(class_sizes, st.integers(0, 1000), st.integers(2, 6))
def test_folds_partition_the_patients_and_stratify_every_part(sizes, seed, k):
    data = labelled(sizes)
    folds = make_folds(data, seed, folds=k)
    everyone = list(range(len(data)))
    assert sorted(np.concatenate([fold.test for fold in folds])) == everyone
    for fold in folds:
        assert sorted(np.concatenate(list(fold.roles.values()))) == everyone
        train, validation, test = (np.bincount(part.labels) for part in fold.split(data))
        assert (np.abs(test - np.array(sizes) / k) < 1).all()
        assert (np.abs(validation - 0.2 * (train + validation)) < 1).all()
        assert min(*validation, *test) >= 1
        assert min(train) >= 2


@given(class_sizes, st.integers(0, 1000))
def test_folds_do_not_depend_on_row_order(sizes, seed):
    data = labelled(sizes)
    shuffled = data.take(np.random.default_rng(seed).permutation(len(data)))
    assert members(data, make_folds(data, seed)) == members(shuffled, make_folds(shuffled, seed))


def test_seeds_and_repeats_differ_and_more_repeats_keep_the_first():
    data = labelled([20, 20])
    twice = members(data, make_folds(data, 0, repeats=2))
    assert twice[:5] == members(data, make_folds(data, 0))
    assert twice[5:] != twice[:5] != members(data, make_folds(data, 1))


def test_a_patient_with_two_roles_is_named():
    data = labelled([10, 10])
    fold = make_folds(data, 0)[0]
    leaky = replace(fold, train=np.append(fold.train, fold.test[0]))
    with pytest.raises(LeakageError, match=data.patients.ids[fold.test[0]]):
        leaky.split(data)


def test_a_class_too_small_is_refused():
    with pytest.raises(InputError, match="'MCI' has 4 patients"):
        make_folds(labelled([30, 4]), 0)
