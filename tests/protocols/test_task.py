import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocols.errors import InputError
from protocols.hashing import fingerprint
from protocols.protocol import BUILT_IN, load_protocol
from protocols.task import make_task, select_inputs
from tests.protocols.cohorts import cohort, visit


def protocol(name, **changes):
    """A built-in protocol, for a cohort without ADNI's columns."""
    return load_protocol(name).model_copy(update={"scales": None, "static": None} | changes)


def labels(task):
    names = np.array([*task.data.classes, "censored"])[task.data.labels]
    return dict(zip(task.data.patients.ids.tolist(), names.tolist(), strict=True))


def test_staging_takes_the_last_diagnosed_visit_on_the_grid_and_cuts_later_ones():
    history = [
        visit(0, "CN"),
        visit(3, "DEM"),
        visit(12, real=13.5),
        visit(18, scale=np.nan, mri=False, pet=False),
        visit(24, "MCI", real=22.0),
        visit(36),
        visit(84, "DEM"),
    ]
    task = make_task(cohort(a=history), protocol("adni5fold"))
    assert labels(task) == {"a": "MCI"}
    assert task.data.patients.slots.tolist() == [0, 2, 4]
    assert task.data.patients.months.tolist() == [0, 13.5, 22]
    assert task.data.classes[task.focus] == "MCI"


def test_an_mri_after_the_label_does_not_admit_a_patient():
    study = cohort(
        scanned=[visit(0, "CN")],
        too_late=[visit(0, "CN", mri=False), visit(6)],
        undiagnosed=[visit(0)],
    )
    task = make_task(study, protocol("adni5fold"))
    assert labels(task) == {"scanned": "CN"}
    assert [step.patients for step in task.funnel.steps] == [3, 3, 3, 2, 1]


def test_without_codes_the_nearest_visit_within_the_tolerance_takes_the_slot():
    history = [visit(m, "CN", coded=False) for m in (0, 10, 12.5, 30, 38)]
    task = make_task(cohort(a=history), protocol("adni5fold"))
    assert task.data.patients.months.tolist() == [0, 12.5, 38]
    assert task.data.patients.slots.tolist() == [0, 2, 5]
    assert "no visit codes" in task.funnel.notes[0]


def test_a_scan_on_another_day_does_not_displace_the_diagnosis():
    history = [visit(m, dx, coded=False) for m, dx in [(0, "MCI"), (12.1, None), (12.5, "DEM")]]
    assert labels(make_task(cohort(a=history), protocol("adni5fold"))) == {"a": "DEM"}


CONVERSIONS = cohort(
    converts=[visit(0, "MCI"), visit(12, "MCI"), visit(24, "MCI"), visit(36, "DEM", real=37.0)],
    stable=[visit(0, "MCI"), visit(12, "MCI"), visit(24, "CN"), visit(36, "MCI", real=35.0)],
    converts_late=[visit(0, "MCI"), visit(36, "MCI"), visit(48, "DEM")],
    seen_later=[visit(0, "MCI"), visit(60, "MCI")],
    reverts=[visit(0, "MCI"), visit(18, "DEM"), visit(36, "MCI")],
    early=[visit(0, "MCI"), visit(12, "DEM"), visit(24, "DEM")],
    early_between=[visit(0, "MCI"), visit(12.5, "DEM", coded=False), visit(12, real=14.0)],
    lost=[visit(0, "MCI"), visit(24, "MCI"), visit(36)],
    unknown_when=[visit(0, "MCI"), visit(48, "DEM")],
    healthy=[visit(0, "CN"), visit(36, "DEM")],
)


def test_conversion_labels_come_from_the_whole_history():
    forecast = protocol("conversion5fold")
    rule = forecast.conversion.model_copy(update={"censored": "drop"})
    task = make_task(CONVERSIONS, protocol("conversion5fold", conversion=rule))
    assert labels(task) == {
        "converts": "converter",
        "reverts": "converter",
        "stable": "stable",
        "converts_late": "stable",
        "seen_later": "stable",
    }
    assert task.data.patients.months.max() == 12
    assert any("(2 censored)" in step.label for step in task.funnel.steps)
    kept = {"lost": "censored", "unknown_when": "stable"}
    assert labels(make_task(CONVERSIONS, forecast)) == labels(task) | kept


def test_the_cascade_protocol_needs_every_scan_and_counts_early_converters():
    task = make_task(CONVERSIONS, protocol("cascade5fold"))
    assert labels(task) == {"converts": "converter", "early": "converter", "stable": "stable"}
    assert task.funnel.notes[0].startswith("1 of 2 converters were already diagnosed")


def test_new_patients_need_no_outcome_but_must_be_at_risk():
    patients, _ = select_inputs(CONVERSIONS, protocol("conversion5fold"))
    left_out = set(CONVERSIONS.patients.ids) - set(patients.ids)
    assert left_out == {"healthy", "early", "early_between"}


measured = st.fixed_dictionaries(
    {"scale": st.sampled_from([np.nan, 1.0, 7.0]), "mri": st.booleans(), "pet": st.booleans()}
)
futures = st.dictionaries(
    st.sampled_from([12.5, 14, 18, 24, 30, 48, 96]),
    st.tuples(st.sampled_from([None, "CN", "MCI", "DEM"]), measured),
)


@given(st.tuples(measured, measured), futures, futures, st.booleans())
def test_nothing_after_the_landmark_changes_the_inputs(past, one, other, coded):
    def inputs(future):
        history = [visit(m, "MCI", coded=coded, **v) for m, v in zip((0, 11), past, strict=True)]
        history += [visit(m, dx, coded=coded, **v) for m, (dx, v) in future.items()]
        history += [visit(36, "MCI", coded=coded)]
        patients = make_task(cohort(a=history), protocol("conversion5fold")).data.patients
        assert len(patients) == 1
        return fingerprint(patients)

    assert inputs(one) == inputs(other)


def test_balancing_keeps_equal_seeded_classes():
    histories = {
        f"p{i}": [visit(0, "MCI"), visit(36, "DEM" if i < 8 else "MCI")] for i in range(30)
    }
    study = cohort(**histories)

    def sample(seed, **changes):
        return make_task(study, protocol("conversion5fold", balance=True, **changes), seed)

    assert np.bincount(sample(0).data.labels).tolist() == [8, 8]
    assert np.bincount(sample(0, max_per_class=5).data.labels).tolist() == [5, 5]
    assert labels(sample(0)) == labels(sample(0)) != labels(sample(1))


def test_a_protocol_file_extends_a_built_in_one(tmp_path):
    path = tmp_path / "five-years.toml"
    path.write_text('extends = "conversion5fold"\n[conversion]\nhorizon = 60\n')
    mine = load_protocol(path)
    assert (mine.name, mine.conversion.landmark, mine.conversion.horizon) == ("five-years", 12, 60)
    assert [load_protocol(name).name for name in BUILT_IN] == list(BUILT_IN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("fold = 3", "unknown key 'fold' .did you mean 'folds'.*The keys are name, .*extends"),
        ("grid = [6, 0]", "must increase"),
        ('extends = "conversion5fold"\n[conversion]\nhorizon = 6', "after the landmark"),
        ('extends = "nothing"', "Unknown protocol"),
        ("folds = ", "as TOML"),
        ('focus = "AD"', "not one of CN, MCI, DEM"),
        ('scales = ["MMSE"]', "needs the columns MMSE"),
        ('extends = "paquid5fold"', "needs the classes ND, DEM"),
    ],
)
def test_a_bad_protocol_file_names_its_fault(tmp_path, content, cause):
    path = tmp_path / "mine.toml"
    path.write_text(content)
    with pytest.raises(InputError, match=cause):
        make_task(CONVERSIONS, load_protocol(path))
