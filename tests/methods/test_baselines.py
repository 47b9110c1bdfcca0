import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from methods.contract import Context
from methods.planted import planted, split
from methods.registry import built_in
from protocols.errors import InputError
from protocols.metrics import score
from tests.methods.apart import apart


def fitted(name, data, context=None, **settings):
    method = built_in()[name]
    model = method(method.preset("quick") | settings, context or Context())
    model.fit(*split(data)[:2])
    return model


def auc(name, data):
    test = split(data)[2]
    return score(test.labels, fitted(name, data).predict_proba(test.patients))["roc_auc"]


def test_declarations_import_no_heavy_library():
    code = "import sys, methods.registry; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"lightgbm", "pandas", "scipy", "sklearn", "skops", "torch", "xgboost"} & {*imported}


def test_the_manual_lists_every_method_in_its_group():
    lines = (Path(__file__).parents[2] / "docs" / "methods.md").read_text().splitlines()
    for name, method in built_in().items():
        assert any(
            line.startswith(f"| `{method.group}` |") and f"`{name}`" in line for line in lines
        )


def test_prior_predicts_the_training_shares():
    data = planted(patients=40)
    model = built_in()["prior"]({}, Context())
    model.fit(data.take(np.array([0, 2, 4, 1])), data)
    assert model.predict_proba(data.patients).tolist() == [[0.75, 0.25]] * 40


@pytest.mark.parametrize(
    ("name", "sees"),
    [
        ("lr", {"scales", "static", "schedule"}),
        ("last_visit", {"scales", "static"}),
        ("schedule_only", {"schedule"}),
        ("static_only", {"static"}),
        ("blanks_only", set()),
        ("best_single_input", {"scales", "static", "mri", "pet"}),
        ("history_lr", {"scales", "static", "schedule", "mri", "pet"}),
    ],
)
def test_a_method_finds_a_signal_only_where_it_may_look(name, sees):
    for place in ("scales", "static", "schedule", "mri", "pet"):
        found = auc(name, planted([place], patients=1000))
        assert found > 0.9 if place in sees else abs(found - 0.5) < 0.12, place


def test_the_history_summary_finds_a_lesion_in_later_scans(tmp_path):
    assert auc("history_lr", planted(["pet"], later_only=True, volumes=tmp_path)) > 0.9


def curve_and_final_loss(name, classes):
    curve, data = {}, planted(classes=classes, strength=0.5)
    context = Context(report=lambda step, metrics: curve.update({step: metrics["validation_loss"]}))
    validation = split(data)[1]
    proba = fitted(name, data, context).predict_proba(validation.patients)
    return curve, score(validation.labels, proba)["log_loss"]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["xgb", "lgbm"])
def test_boosters_stop_early_and_keep_their_best_round(name, classes):
    curve, loss = apart(curve_and_final_loss, name, classes)
    assert 30 <= max(curve) < 1000
    assert min(curve.values()) - 0.05 < loss <= min(curve.values()) + 1e-6
    assert loss < curve[max(curve)]


def refusals(name, folder):
    model, messages = fitted(name, planted(patients=40)), {}
    model.save(folder)
    for path in sorted(folder.iterdir()):
        intact = path.read_bytes()
        path.write_bytes(pickle.dumps({"not": "a model"}))
        with pytest.raises(InputError) as refusal:
            model.load(folder)
        messages[path.name] = str(refusal.value)
        path.write_bytes(intact)
    return messages


@pytest.mark.parametrize("name", ["prior", "lr", "best_single_input", "xgb", "lgbm"])
def test_a_replaced_file_is_refused_by_name(name, tmp_path):
    messages = apart(refusals, name, tmp_path)
    assert messages
    assert all(file in message for file, message in messages.items())


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [("lr", "C", 0), ("xgb", "subsample", 2), ("rf", "n_estimators", 0.5), ("mlp", "dropout", 1)],
)
def test_an_impossible_setting_is_refused_before_training(name, setting, value):
    method = built_in()[name]
    with pytest.raises(InputError, match=f"{name}.{setting} is"):
        method(method.defaults | {setting: value}, Context()).prepare(planted().patients)
