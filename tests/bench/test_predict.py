import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bench import api
from bench.datasets.simulation import simulate, simulated_dataset, write_simulation
from bench.external.categories import with_training_categories
from bench.external.conform import NewCohort, read_new_cohort
from bench.run.cohort import make_roster
from methods.vectors.scaling import StaticEncoder
from protocols.errors import InputError
from protocols.protocol import load_protocol
from protocols.streams import Columns
from protocols.task import make_task
from tests.bench.clinic import DESCRIPTION, bench, visits, write_cohort, write_methods


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    home = tmp_path_factory.mktemp("trained")
    methods = ["lr", "xgb", f"{write_methods(home)}:Mine"]
    return api.run(methods, "staging5fold", data=write_cohort(home), out=home / "run", jobs=1)


def predict(trained, table, folder, **options):
    data = write_cohort(folder, table)
    return api.predict(trained.folder, data, folder / "new.csv", jobs=1, **options)


def test_saved_models_repeat_their_own_test_predictions(trained, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.external.conform.seen_before", lambda *_: [])
    twins = visits().assign(id=lambda table: "twin-" + table.id)
    found = predict(trained, twins, tmp_path, reference="xgb")
    assert set(found.validation.comparisons.reference) == {"xgb"}
    external = found.validation.predictions.query("role == 'test'")
    external = external.assign(patient=external.patient.str.removeprefix("twin-"))
    both = trained.predictions.merge(external, on=["method", "fold", "patient"])
    assert len(both) == len(trained.predictions.query("method != 'Mine'"))
    np.testing.assert_allclose(both.p_ill_x, both.p_ill_y, atol=1e-6)
    assert "file.py:Class" in found.skipped["Mine"]

    lr = external.query("method == 'lr'")
    row = found.table.query("method == 'lr'")
    np.testing.assert_allclose(row.p_ill, lr.groupby("patient").p_ill.mean())
    thresholds = trained.scores.query("method == 'lr'").set_index("fold").threshold
    flagged = (lr.p_ill >= lr.fold.map(thresholds)).groupby(lr.patient).mean()
    np.testing.assert_allclose(row.share_flagged, flagged)
    assert (tmp_path / "new-validation" / "leaderboard.html").exists()


def test_a_dataframe_predicts_as_its_file_does(trained, tmp_path):
    new, description = visits(seed=1, prefix="new-").assign(stage=""), tomllib.loads(DESCRIPTION)
    found = api.predict(
        trained.folder, new, tmp_path / "frame.csv", description=description, methods="lr", jobs=1
    )
    pd.testing.assert_frame_equal(found.table, predict(trained, new, tmp_path, methods="lr").table)


def test_an_adni_runs_models_get_the_same_inputs_from_a_described_table(tmp_path):
    """ADNI's reader gives `Male`, and a description's reader `male`."""
    protocol = load_protocol("adni5fold")
    task = make_task(simulated_dataset(simulate(patients=200)).cohort, protocol)
    roster, encode = make_roster(task, []), StaticEncoder.fit(task.data.patients.static)
    write_simulation(simulate(patients=200, seed=1), tmp_path)
    table = pd.read_csv(tmp_path / "ADNIMERGE.csv").query("M == 0").assign(DX=np.nan)
    description = {
        "patient": "RID",
        "time": {"column": "M", "unit": "months"},
        "diagnosis": {"column": "DX", "classes": task.cohort.classes},
        "scales": roster.inputs.scales,
        "static": roster.inputs.static,
        **roster.inputs.measures,
    }

    def inputs(description):
        new = NewCohort(table, None, True, False, description)
        return encode(read_new_cohort(new, roster, protocol, tmp_path).patients.static)

    np.testing.assert_array_equal(inputs(description), inputs(None))


def test_categories_get_the_spelling_and_the_numbers_of_training():
    values = np.array([[0, 1, 2, np.nan], [np.nan] * 4, [70, 71, 72, 73]]).T
    new = Columns(("sex", "race", "age"), values, {"sex": ("male", "other", "FEMALE")})
    trained = {"sex": ("Female", "Male"), "race": ("Asian",)}
    static, notes = with_training_categories(new, trained)
    assert static.levels == trained | {"sex": ("Female", "Male", "other")}
    np.testing.assert_array_equal(static.values, np.c_[[1, 2, 0, np.nan], values[:, 1:]])
    assert notes == ["1 categories of sex were not seen in training."]


def test_new_patients_need_no_diagnosis(trained, tmp_path):
    new = visits(seed=1, prefix="new-")
    mine = f"{trained.folder.parent}/mine.py:Mine"
    found = predict(trained, new.assign(stage=""), tmp_path, methods=mine)
    assert found.validation is None
    written = pd.read_csv(tmp_path / "new.csv")
    assert set(written.method) == {"Mine"}
    assert roc_auc_score(new.groupby("id").stage.last() == "ill", written.p_ill) > 0.75


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (visits(seed=1), {}, "seen 80 of these patients: patient-000, patient-001"),
        (visits(prefix="x"), {}, "x000, .* other ids, but values too alike"),
        (visits(3), {"different_people": True}, "first visits are identical"),
        (
            visits(seed=1, prefix="x").replace({"F": "female", "M": "male"}),
            {},
            "Column sex held f, m",
        ),
        (
            visits(seed=1, prefix="x").eval("age = age * 12"),
            {},
            "other units or codes: age ran from",
        ),
        (visits(seed=1, prefix="x"), {"methods": "svm"}, "no finished svm"),
    ],
)
def test_known_patients_and_other_codings_are_refused(trained, tmp_path, table, options, cause):
    with pytest.raises(InputError, match=cause):
        predict(trained, table, tmp_path, **options)
    assert not (tmp_path / "new.csv").exists()


def test_vouching_for_the_units_is_recorded(trained, tmp_path):
    predict(trained, visits(seed=1, prefix="x").eval("age = age * 12"), tmp_path, same_units=True)
    assert "units were declared" in (tmp_path / "new-validation" / "leaderboard.md").read_text()


def test_a_model_is_not_loaded_into_edited_code(trained, tmp_path):
    mine = write_methods(tmp_path)
    mine.write_text(mine.read_text() + "\nEDITED = True\n")
    with pytest.raises(InputError, match="trained with other code"):
        predict(trained, visits(seed=1, prefix="x"), tmp_path, methods=f"{mine}:Mine")


@pytest.fixture
def importing(trained, tmp_path):
    """Imports an edited copy of lr's predictions."""
    run = shutil.copytree(trained.folder, tmp_path / "run")
    own = trained.predictions.query("method == 'lr'").assign(method="elsewhere")

    def attempt(edit):
        edit(own).to_csv(tmp_path / "theirs.csv", index=False)
        return bench("import", run, tmp_path / "theirs.csv")

    return attempt


def test_imported_predictions_score_like_their_original(importing, tmp_path):
    assert importing(lambda table: table.sample(frac=1, random_state=0)) == 0
    scores = pd.read_csv(tmp_path / "run" / "scores.csv").set_index("method")
    columns = ["roc_auc", "sens_at_90spe", "threshold", "log_loss"]
    np.testing.assert_allclose(scores.loc["elsewhere", columns], scores.loc["lr", columns])
    assert "Imported: elsewhere" in (tmp_path / "run" / "leaderboard.md").read_text()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda t: t.iloc[:-1], "lacks the test patients"),
        (lambda t: t[t.role == "test"], "lacks these validation patients"),
        (lambda t: t.assign(fold=(t.fold + 1) % 5), "role differs"),
        (lambda t: t.assign(fold=(t.fold + 1) % 5).drop(columns="role"), "training folds"),
        (lambda t: t.assign(label="ill"), "label differs"),
        (lambda t: pd.concat([t, t.iloc[:1]]), "twice"),
        (lambda t: t.replace("patient-000", "stranger"), "not in the run: stranger"),
        (lambda t: t.assign(p_ill=t.p_ill + 0.5), "do not sum to 1"),
        (lambda t: t.drop(columns="p_ill"), "p_ill"),
        (lambda t: t.assign(method="xgb"), "cannot be called 'xgb'"),
    ],
)
def test_predictions_on_other_folds_are_refused(importing, capsys, edit, cause):
    assert importing(edit) == 2
    assert cause in capsys.readouterr().err
