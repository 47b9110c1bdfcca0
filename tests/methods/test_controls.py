from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from methods.planted import planted, split
from protocols.streams import Columns
from tests.methods.test_baselines import auc, fitted


def test_blanks_only_catches_skipped_tests_as_well_as_the_history_methods_do():
    data = planted(["blanks"], patients=1000, strength=2)
    assert auc("blanks_only", data) >= auc("history_lr", data) > 0.8
    assert abs(auc("schedule_only", data) - 0.5) < 0.1


def test_blanks_only_catches_skipped_scans_and_static_blanks():
    data = planted((), patients=300)
    patients, ill = data.patients, data.labels == 1
    attended = patients.mri.available.copy()
    attended[patients.last[ill]] = False
    static = replace(patients.static, values=np.where(ill[:, None], np.nan, patients.static.values))
    for changed in (
        patients.with_streams(mri=replace(patients.mri, available=attended)),
        replace(patients, static=static),
    ):
        assert auc("blanks_only", replace(data, patients=changed)) > 0.9


@pytest.mark.parametrize(
    ("place", "inputs"),
    [
        ("scales", {"memory", "errors", "speed"}),
        ("static", {"age"}),
        ("pet", {"PET pet_a", "PET pet_b"}),
    ],
)
def test_the_best_single_input_is_the_planted_one_and_is_saved(place, inputs, tmp_path):
    method = fitted("best_single_input", planted([place], classes=3))
    assert method.choices()["input"] in inputs
    method.save(tmp_path)
    (restored := type(method)(method.settings, method.context)).load(tmp_path)
    assert restored.choices() == method.choices()


def test_the_best_single_input_scores_what_its_column_does():
    data = planted(["static"], patients=600, strength=1, missing=0)
    test = split(data)[2]
    expected = roc_auc_score(test.labels, test.patients.static.values[:, 0])
    assert auc("best_single_input", data) == pytest.approx(expected)


def test_the_best_single_input_may_be_a_number_of_volumes(tmp_path):
    method = fitted("best_single_input", planted(["mri"], volumes=tmp_path))
    assert method.choices() == {"input": "MRI component 1"}


@pytest.mark.parametrize("informative", [False, True])
def test_a_column_of_many_categories_wins_only_if_it_is_informative(informative):
    data = planted(["static"], patients=200, strength=0.8, missing=0)
    site = 2 * np.random.default_rng(0).integers(20, size=200)
    site += data.labels if informative else np.random.default_rng(1).integers(2, size=200)
    values = np.column_stack([site, data.patients.static.values[:, 0]])
    static = Columns(("site", "age"), values, {"site": tuple(map(str, range(40)))})
    method = fitted(
        "best_single_input", replace(data, patients=replace(data.patients, static=static))
    )
    assert method.choices() == {"input": "site" if informative else "age"}
