"""What a study's data goes through before any training."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from bench.cli.data import app
from bench.external.conform import NewCohort, read_new_cohort
from bench.run.cohort import load_task, make_roster
from bench.study import Study
from protocols.errors import InputError
from protocols.protocol import load_protocol
from tests.bench.datasets.made_up import write
from tests.bench.imaging.studies import noise, save

STAGING = load_protocol("staging5fold")
DESCRIPTION = {
    "patient": "id",
    "time": {"column": "month", "unit": "months"},
    "diagnosis": {"column": "stage", "classes": ["CN", "MCI", "DEM"]},
    "scales": ["memory"],
}
TOML = """\
table = "visits.csv"
patient = "id"
time = { column = "month", unit = "months" }
diagnosis = { column = "stage", classes = ["CN", "MCI", "DEM"] }
scales = ["memory"]
"""


def clinic(people=300, seed=0):
    """CDR sums as at entry to ADNI: 0.03 (SD 0.13), 1.5 (0.9) and 4.4 (1.7) by stage."""
    rng, stage = np.random.default_rng(seed), np.arange(people).repeat(2) % 3
    size = len(stage)
    boxes = [rng.random(size) < 0.06, 1 + rng.gamma(1.3, 1.6, size), rng.normal(8.8, 3.4, size)]
    columns = {
        "id": np.arange(people).repeat(2) + 1000 * seed,
        "month": np.tile([0, 48], people),
        "stage": np.array(["CN", "MCI", "DEM"])[stage],
        "memory": rng.normal(stage).round(3),
        "CDRSB": np.choose(stage, boxes).round().clip(stage) / 2,
        "MMSE": rng.integers(20, 31, size),
        "recoded": stage,
    }
    return pd.DataFrame(columns)


def task(folder, data, *names, protocol=STAGING, images=None, **keys):
    inputs = {"more": names} if names else {}
    study = Study(data=data, description=DESCRIPTION | keys, inputs=inputs, images=images)
    return load_task(study, protocol, folder)


def test_a_realistic_cdr_is_accepted_and_called_circular(tmp_path):
    (note,) = task(tmp_path, clinic(1500), "CDRSB", "MMSE").funnel.notes
    assert note.startswith("Staging from CDRSB is circular")
    (note,) = task(tmp_path, clinic(), "CDRSB", "MMSE", name="ADNI extract").funnel.notes
    assert note.startswith("Staging from CDRSB, MMSE is circular")
    assert not task(tmp_path, clinic(), "MMSE").funnel.notes


def test_a_forecast_is_not_circular_but_needs_its_inputs_in_time(tmp_path):
    rule = "conversion = { baseline = 'MCI', landmark = 12, horizon = 48 }"
    forecast, data = load_protocol(write(tmp_path / "p.toml", rule)), clinic()
    data["late"] = data["memory"].where(data["month"] > 12)
    data.loc[(data["id"] % 6 == 1) & (data["month"] > 0), "stage"] = "DEM"
    assert not task(tmp_path, data, "CDRSB", protocol=forecast).funnel.notes
    with pytest.raises(InputError, match="No patient has late at the visits"):
        task(tmp_path, data, "late", protocol=forecast)
    declared = task(tmp_path, data, protocol=forecast, scales=["memory", "late"])
    assert "No patient has late" in declared.funnel.notes[-1]


def test_a_protocols_own_list_is_read_for_training_and_for_predicting(tmp_path):
    protocol = load_protocol(write(tmp_path / "p.toml", 'scales = ["MMSE", "memory"]'))
    trained = task(tmp_path, clinic(), "CDRSB", protocol=protocol)
    assert trained.data.patients.scales.names == ("MMSE", "memory", "CDRSB")
    assert trained.cohort.added == ("CDRSB",)
    first_visits = clinic(seed=1).query("month == 0").drop(columns="stage")
    new = NewCohort(first_visits, None, False, False, DESCRIPTION)
    found = read_new_cohort(new, make_roster(trained, []), protocol, tmp_path)
    np.testing.assert_array_equal(
        found.patients.scales.values, first_visits[["MMSE", "memory", "CDRSB"]]
    )


def test_scans_neither_replace_declared_measures_nor_come_back_under_other_ids(tmp_path):
    rows = "".join(f"{n},mri,bl,,{n % 1000}.nii\n" for n in (0, 1, 1001))
    for number in (0, 1):
        save(tmp_path / "images" / f"{number}.nii", noise(number))
    write(tmp_path / "images" / "scans.csv", "patient,modality,visit_code,date,file\n" + rows)
    options = {"images": tmp_path / "images", "scheduled": "month"}
    with pytest.raises(InputError, match="would replace the description's `mri`"):
        task(tmp_path, clinic(6), mri=["MMSE"], **options)
    roster = make_roster(task(tmp_path, clinic(6), **options), [])
    description = DESCRIPTION | {"scheduled": "month"}
    new = NewCohort(clinic(6, seed=1), tmp_path / "images", False, True, description)
    with pytest.raises(InputError, match=r"1 of these patients: 1001.*copies of training scans"):
        read_new_cohort(new, roster, STAGING, tmp_path)


def test_check_takes_a_study_and_refuses_what_a_run_would(tmp_path):
    write(tmp_path / "visits.csv", clinic().assign(centre=lambda rows: rows["id"] % 4))
    write(tmp_path / "cohort.toml", TOML + 'site = "centre"\n')
    study = 'data = "cohort.toml"\nprotocol = "staging5fold"\ninputs = { more = ["CDRSB"] }\n'
    words = ["check", "--study", str(write(tmp_path / "study.toml", study))]
    shown = CliRunner().invoke(app, words, catch_exceptions=False).output
    assert "Added by the study: CDRSB\nSites: 4\n" in shown
    assert "is circular" in shown
    write(tmp_path / "study.toml", study.replace("CDRSB", "recoded"))
    assert "gives the label away" in str(CliRunner().invoke(app, words).exception)


def test_the_simulated_cohort_names_its_biomarkers(tmp_path):
    with pytest.raises(InputError, match="Its biomarkers are PTAU and ABETA40"):
        load_task(Study(inputs={"csf": ["ABETA"]}), load_protocol("conversion5fold"), tmp_path)
