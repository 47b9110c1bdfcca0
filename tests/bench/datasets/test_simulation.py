import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency, f_oneway
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.datasets.export import visit_table
from bench.datasets.read import read_dataset
from bench.datasets.simulation import FORMS, simulate, simulated_dataset, write_simulation
from bench.datasets.simulation.forms import as_adnimerge
from protocols.errors import InputError
from protocols.protocol import load_protocol
from protocols.task import make_task


def task(cohort, protocol):
    return make_task(cohort, load_protocol(protocol)).data.uncensored()


def aucs(data):
    """How well each kind of input tells the last class from the others."""
    patients = data.patients

    def last(values):
        return patients.carry_forward(values)[patients.last]

    scans = [patients.count(stream.available) for stream in patients.streams.values()]
    seen = np.zeros((len(patients), 9))
    seen[patients.owner, patients.slots] = 1
    inputs = {
        "schedule": np.column_stack([seen, patients.months[patients.last], *scans]),
        "scales": last(patients.scales.values),
        "static": patients.static.values,
        "mri": last(patients.mri.values),
        "pet": last(patients.pet.values),
    }
    model = make_pipeline(StandardScaler(), LogisticRegression())
    labels = data.labels == len(data.classes) - 1
    filled = {name: np.where(np.isnan(x), np.nanmean(x, axis=0), x) for name, x in inputs.items()}
    return {
        n: cross_val_score(model, x, labels, cv=3, scoring="roc_auc").mean()
        for n, x in filled.items()
    }


@pytest.fixture(scope="module")
def default():
    return simulate()


def test_the_default_is_shaped_like_table_one(default):
    data = task(simulated_dataset(default).cohort, "adni5fold")
    assert len(data) == 1520
    assert len(data.patients.months) == pytest.approx(6566, rel=0.03)
    assert data.patients.mri.available.mean() == pytest.approx(0.733, abs=0.02)
    scores = aucs(data)
    assert scores["scales"] > scores["mri"] > 0.75


def test_the_table_is_as_untidy_as_adnis(default):
    table = default.table
    assert {"m03", "m30", "m84"} <= {*table["VISCODE"]}
    assert 0.2 < table["DX"].isna().mean() < 0.35
    assert (table.groupby("RID")["ICV"].count() == 0).sum() == 80
    stages = table["DX"].map({"CN": 0, "MCI": 1, "Dementia": 2}).dropna()
    assert (stages.groupby(table["RID"]).diff() < 0).any()
    stays = table.groupby("RID").agg({"DX_bl": "first", "M": "max"}).groupby("DX_bl")["M"].mean()
    assert stays["CN"] > stays["LMCI"] > stays["AD"]


def test_the_scans_are_those_of_the_table(default):
    table = default.table.assign(patient=default.table["RID"].astype(str))
    for modality, measure in (("mri", "Hippocampus"), ("pet", "FDG")):
        scans = default.scans[default.scans["modality"] == modality]
        both = scans.merge(
            table, left_on=["patient", "visit_code"], right_on=["patient", "VISCODE"]
        )
        assert len(both) == both[measure].count() == table[measure].count()
        assert both["severity"].corr(both[measure]) < -0.7


def test_the_conversion_cohort():
    cohort = simulated_dataset(simulate("conversion")).cohort
    for protocol in ("conversion5fold", "cascade5fold"):
        data = task(cohort, protocol)
        assert 420 < len(data) < 550
        assert 0.3 < data.labels.mean() < 0.5


@pytest.mark.parametrize(
    ("kind", "patients", "protocols"),
    [("staging", 5000, ["adni5fold", "conversion5fold"]), ("conversion", 2000, ["cascade5fold"])],
)
def test_without_signal_no_input_tells_of_a_label(kind, patients, protocols):
    cohort = simulated_dataset(simulate(kind, patients, signal="none")).cohort
    for protocol in protocols:
        data = task(cohort, protocol)
        positive = (data.labels == len(data.classes) - 1).sum()
        error = np.sqrt((1 / positive + 1 / (len(data) - positive)) / 12)
        assert all(abs(auc - 0.5) < 3.5 * error for auc in aucs(data).values())


def test_without_signal_the_last_diagnosis_is_the_same_for_any_follow_up():
    table = simulate(patients=20_000, signal="none").table.dropna(subset="DX")
    last = table[table["M"] <= 72].groupby("RID").last()
    shares = pd.crosstab(last["M"] >= 36, last["DX"], normalize="index")
    assert shares.diff().abs().max(axis=None) < 0.02


@pytest.mark.parametrize("signal", ["mri", "pet"])
def test_one_stream_can_carry_the_label_alone(signal):
    cohort = simulated_dataset(simulate("conversion", 800, signal=signal)).cohort
    scores = aucs(task(cohort, "conversion5fold"))
    assert scores.pop(signal) > 0.7
    assert max(scores.values()) < 0.58


def test_all_forms_give_one_cohort_and_say_that_it_is_simulated(tmp_path):
    simulation = simulate(patients=150, seed=1)
    studies = {form: read_dataset(write_simulation(simulation, tmp_path, form)) for form in FORMS}
    merged, raw, bids = map(visit_table, studies.values())
    assert len(merged) == len(simulation.table)
    pd.testing.assert_frame_equal(raw, merged, check_exact=True)
    # Clinica does not convert race.
    pd.testing.assert_frame_equal(
        bids.drop(columns="PTRACCAT"), merged.drop(columns="PTRACCAT"), check_exact=True
    )
    assert all("simulated" in dataset.cohort.source.name for dataset in studies.values())
    dxsum = pd.read_csv(next(tmp_path.glob("tables/DXSUM*")))
    assert {"sc", "v01", "v06", "init", "y1"} <= {*dxsum["VISCODE"]}


@pytest.mark.parametrize("form", ["adnimerge", "bids"])
def test_only_an_unchanged_simulation_is_replaced(tmp_path, form):
    first, second = simulate(patients=6), simulate(patients=4, seed=1)
    pd.testing.assert_frame_equal(first.table, simulate(patients=6).table, check_exact=True)
    path = write_simulation(first, tmp_path, form)
    assert write_simulation(second, tmp_path, form) == path
    assert len(read_dataset(path).cohort.patients) == 4

    edited = path if path.is_file() else path / "participants.tsv"
    edited.write_text(mine := edited.read_text().replace("yes", "mine"))
    beside = write_simulation(first, tmp_path, form)
    assert beside.name in ("ADNIMERGE.new.csv", "BIDS.new")
    assert edited.read_text() == mine
    assert [len(read_dataset(each).cohort.patients) for each in (path, beside)] == [4, 6]


@pytest.mark.parametrize(("patients", "noise"), [(1, 0), (3, 5), (60, 5)])
def test_extreme_options_still_give_readable_files(tmp_path, patients, noise):
    simulation = simulate(patients=patients, noise=noise)
    for form in FORMS:
        dataset = read_dataset(write_simulation(simulation, tmp_path, form))
        assert len(dataset.cohort.patients) == patients


@pytest.mark.parametrize(
    "option",
    [
        {"kind": "x"},
        {"signal": "x"},
        {"patients": 0},
        {"patients": 10**9},
        {"seed": -1},
        {"noise": np.nan},
    ],
)
def test_bad_options(option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        simulate(**option)


def test_the_released_default_has_not_changed_and_biomarkers_only_add_columns(default):
    def digest(simulation):
        scans = simulation.scans.to_csv(float_format="%.8g", lineterminator="\n")
        return hashlib.sha256((as_adnimerge(simulation)[""] + scans).encode()).hexdigest()[:16]

    marked = simulate("conversion", biomarkers=True)
    unmarked = replace(marked, records=marked.records.drop(columns=["PTAU", "ABETA40"]))
    assert (digest(default), digest(unmarked)) == ("807bdfd54405305a", "3b502fa09100fcdd")


def test_one_biomarker_adds_to_cognition_and_mri_and_the_other_does_not():
    table = simulate("conversion", 4000, biomarkers=True).table
    base = ["ADAS13", "RAVLT_immediate", "Hippocampus", "ICV", "AGE"]
    later = table[table["M"] == 36].set_index("RID")["DX"].dropna()
    first = table[table["M"] == 0].set_index("RID")
    assert first["PTAU"].notna().mean() == pytest.approx(0.78, abs=0.03)
    first = first.loc[later.index].dropna(subset=[*base, "PTAU"])
    model = make_pipeline(StandardScaler(), LogisticRegression())
    alone, planted, useless = (
        cross_val_score(
            model, first[base + more], later[first.index] == "Dementia", scoring="roc_auc"
        ).mean()
        for more in ([], ["PTAU"], ["ABETA40"])
    )
    assert planted > alone + 0.05
    assert useless == pytest.approx(alone, abs=0.005)


def test_sites_differ_in_their_patients_and_their_instruments():
    table = simulate(patients=2000, signal="none", sites=10).table.query("M == 0")
    assert chi2_contingency(pd.crosstab(table["SITE"], table["DX"])).pvalue < 1e-6
    for name in ("ADAS11", "Hippocampus", "FDG"):
        by_site = [values.dropna() for _, values in table.groupby("SITE")[name]]
        assert f_oneway(*by_site).pvalue < 1e-6
