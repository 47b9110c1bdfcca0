"""Test patients can reach neither a fold's model, nor its threshold, nor its tuned settings."""

from dataclasses import replace

import numpy as np
import pytest

from bench.parallel.pool import LocalPool
from bench.run.fitting import Recipe, declared
from bench.run.worker import Unit, execute
from bench.store.records import UnitRecord
from methods import registry
from methods.conformance.follow_up import with_follow_up
from methods.planted import planted
from protocols.code import code_fingerprint
from protocols.folds import make_folds
from protocols.streams import Volumes


def tampered(data, victims, folder):
    """The victims get other outcomes, scales, static columns, visit times and scans."""
    patients, rng = data.patients, np.random.default_rng(1)
    visits = patients.visits_of(victims)

    def disturb(values, rows):
        values = np.array(values)
        values[rows] = np.abs(values[rows]) * 3 + 5
        return values

    def stream(name, old):
        if not isinstance(old, Volumes):
            return replace(old, values=disturb(old.values, visits))
        rows = old.rows[visits]
        np.save(folder / f"{name}.npy", disturb(old.open(), rows[rows >= 0]))
        return Volumes(folder / f"{name}.npy", f"{folder.name} {name}", old.rows)

    static, labels = patients.static.values.copy(), data.labels.copy()
    static[victims] = static[rng.permutation(victims)]
    numeric = [name not in patients.static.levels for name in patients.static.names]
    static[np.ix_(victims, numeric)] += 9
    labels[victims] = 1 - labels[victims]
    changed = replace(
        patients,
        months=disturb(patients.months, visits),
        scales=replace(patients.scales, values=disturb(patients.scales.values, visits)),
        static=replace(patients.static, values=static),
        streams={name: stream(name, old) for name, old in patients.streams.items()},
    )
    if not (old := data.follow_up):
        return replace(data, patients=changed, labels=labels)
    time, event = old.time.copy(), old.event.copy()
    time[victims], event[victims] = rng.uniform(13, 70, len(victims)), ~event[victims]
    new = replace(old, time=time, event=event)
    return replace(data, patients=changed, labels=new.labels, follow_up=new, weights=new.weights())


def unit_for(name, fold, folder, trials):
    method = registry.load(name)
    settings = method.preset("quick")
    settings |= {"max_epochs": 2} if "max_epochs" in settings else {}
    code = code_fingerprint(method)
    recipe = Recipe(
        name, name, code, method.uses_torch, settings, trials=trials, declared=declared(method)
    )
    return Unit(
        recipe, fold, 0, "roc_auc", "cpu", folder / "unit", folder / "trials", folder, folder
    )


def work(job, _):
    execute(job[0], {(): job[1]})


@pytest.fixture(scope="module")
def pools():
    pools = {uses_torch: LocalPool([{}], None) for uses_torch in (True, False)}
    yield pools
    for pool in pools.values():
        pool.close()


@pytest.mark.parametrize(
    ("name", "volumes", "trials"),
    [
        ("lr", False, 4),
        ("xgb", False, 3),
        ("history_ensemble", True, 0),
        ("mlp", False, 2),
        ("at_attn", True, 0),
        ("cascade_net_clinical", False, 0),
    ],
)
def test_changing_test_patients_changes_nothing_fitted(pools, tmp_path, name, volumes, trials):
    data = planted(("scales", "mri"), patients=60, volumes=tmp_path if volumes else None)
    check_only_training_patients_count(pools, tmp_path, data, name, trials)


@pytest.mark.parametrize(
    ("name", "trials"),
    [("lr", 2), ("cox", 2), ("hazard_lgbm", 0), ("history_ensemble", 0), ("hazard_mlp", 0)],
)
def test_a_test_patients_time_and_event_change_nothing_fitted(pools, tmp_path, name, trials):
    data = with_follow_up(planted(patients=100), censored=0.4)
    check_only_training_patients_count(pools, tmp_path, data, name, trials)


def check_only_training_patients_count(pools, tmp_path, data, name, trials):
    fold = make_folds(data, seed=0)[0]

    def fitted(label, victims):
        folder = tmp_path / label
        folder.mkdir()
        unit = unit_for(name, fold, folder, trials)
        job = unit, tampered(data, victims, folder)
        assert pools[unit.recipe.uses_torch].submit(work, job).result() is None
        result = UnitRecord.model_validate_json((unit.folder / "result.json").read_text())
        tried = [(trial.params, trial.value) for trial in result.trials]
        # The validation probabilities and weights are all that the threshold is picked from.
        return (result.settings, tried, result.validation, result.curve), result.test.proba

    plain, plain_test = fitted("plain", fold.test[:0])
    changed, changed_test = fitted("test patients changed", fold.test[1:])
    assert changed == plain != fitted("training patients changed", fold.train[:10])[0]
    assert changed_test[0] == pytest.approx(plain_test[0], abs=1e-6)
    assert changed_test[1:] != plain_test[1:]
