import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from methods.planted import lesion, planted, split
from methods.vectors import GridVector, HistoryVector
from methods.vectors.history import SLOPE_SHRINKAGE, summarise
from methods.vectors.minimal import LastVisitVector, ScheduleVector
from methods.vectors.scans import ScanSummary, block_averages, progression_map
from protocols.patients import Patients
from protocols.streams import Columns, Volumes

NAN = np.nan


def people(*histories):
    """Each history is a list of (slot, months, score)."""
    slots, months, scores = np.concatenate(histories).T
    return Patients(
        ids=np.arange(len(histories)).astype(str),
        counts=np.array([len(history) for history in histories]),
        months=months,
        slots=slots.astype(int),
        scales=Columns(("score",), scores[:, None]),
        static=Columns((), np.empty((len(histories), 0))),
    )


def test_the_grid_carries_forward_then_takes_the_median_and_pads_with_zeros():
    train = people([(0, 0, 10), (2, 25, NAN)], [(0, 0, NAN), (1, 11, 40)])
    grid = GridVector.fit(train)(train).reshape(2, 3, 3)
    scores, months = np.array([10, 10, 10, 40]), np.array([0, 25, 0, 11])
    present = np.array([[True, False, True], [True, True, False]])
    np.testing.assert_array_equal(grid[..., 2], present)
    for column, values in enumerate([scores, months]):
        expected = (values - values.mean()) / values.std()
        np.testing.assert_allclose(grid[present, column], expected, rtol=1e-6)
    assert not grid[~present].any()


def test_the_grid_is_as_wide_as_in_training():
    vector = GridVector.fit(people([(0, 0, 1), (2, 24, 2)], [(0, 0, 5)]))
    longer = people([(0, 0, 1), (1, 12, 9), (2, 24, 2), (7, 90, 3)])
    np.testing.assert_array_equal(vector(longer), vector(people([(0, 0, 1), (2, 24, 2)])))


def test_last_visit_takes_the_latest_value_that_was_measured():
    train = people([(0, 0, 9), (1, 6, 1), (2, 12, NAN)], [(0, 0, 3)])
    assert LastVisitVector.fit(train)(train).tolist() == [[-1], [1]]


def test_the_schedule_holds_nothing_measured():
    data = planted(["scales", "static", "mri", "pet"]).patients
    other = planted(()).patients
    assert not np.array_equal(data.scales.values, other.scales.values, equal_nan=True)
    np.testing.assert_array_equal(ScheduleVector.fit(data)(data), ScheduleVector.fit(other)(other))


def plain_summary(months, values):
    years = (months - months[-1])[~np.isnan(values)] / 12
    values = values[~np.isnan(values)]
    ridge = np.array([[len(years), years.sum()], [years.sum(), years @ years + SLOPE_SHRINKAGE]])
    trend, slope = np.linalg.solve(ridge, [values.sum(), years @ values])
    return {
        "last": values[-1],
        "first": values[0],
        "lowest": values.min(),
        "highest": values.max(),
        "mean": values.mean(),
        "change": values[-1] - values[0],
        "slope": slope,
        "trend": trend,
        "since_last": -years[-1],
        "since_lowest": -years[values == values.min()][-1],
        "since_highest": -years[values == values.max()][-1],
    }


visits = st.tuples(st.integers(1, 240), st.integers(-5, 5) | st.just(NAN))


@given(st.lists(st.lists(visits, min_size=1, max_size=5), min_size=1, max_size=4))
def test_the_summary_equals_a_plain_calculation_for_each_patient(drawn):
    histories = [
        np.column_stack([range(len(h)), np.cumsum([gap for gap, _ in h]), [v for _, v in h]])
        for h in drawn
    ]
    patients = people(*histories)
    summary = summarise(patients, patients.scales.values)._asdict()
    for position, history in enumerate(histories):
        _, months, values = history.astype(float).T
        blank = np.isnan(values).all()
        expected = dict.fromkeys(summary, NAN) if blank else plain_summary(months, values)
        found = {name: statistic[position, 0] for name, statistic in summary.items()}
        assert found == pytest.approx(expected, nan_ok=True, abs=1e-9)


def test_block_averages_are_plain_means_with_and_without_the_cache(tmp_path):
    mri = planted(patients=8, volumes=tmp_path, size=(24, 28, 24)).patients.take([5, 2]).mri
    scans = mri.open()[mri.rows[mri.available]].astype(float)
    expected = scans.reshape(-1, 12, 2, 14, 2, 12, 2).mean(axis=(2, 4, 6)).reshape(len(scans), -1)
    np.testing.assert_allclose(block_averages(mri, None), expected, atol=1e-6)
    np.testing.assert_array_equal(block_averages(mri, tmp_path), block_averages(mri, None))


def test_the_leading_component_of_planted_scans_is_the_lesion(tmp_path):
    patients = planted(["mri"], patients=60, volumes=tmp_path).patients
    mri = patients.mri
    leading = np.abs(ScanSummary.fit(mri, patients, None).directions[1])
    np.testing.assert_array_equal(leading > leading.max() / 2, lesion(mri.shape).ravel())


def test_the_progression_score_tracks_slow_atrophy_under_far_larger_anatomy(tmp_path):
    patients, rng, size = planted(patients=120).patients, np.random.default_rng(0), (8, 8, 8)
    years = patients.months / 12
    anatomy = rng.normal(size=(len(patients), *size))[patients.owner]
    wobble = rng.normal(size=(len(years), 1, 1, 1)) * (lesion(size) + rng.normal(0, 0.2, size))
    scans = anatomy + 0.3 * wobble - 0.05 * years[:, None, None, None] * lesion(size)
    np.save(tmp_path / "scans.npy", (scans + rng.normal(0, 0.01, scans.shape)).astype(np.float16))
    patients = patients.with_streams(mri=Volumes(tmp_path / "scans.npy", "", np.arange(len(years))))
    train, new = patients.take(np.arange(80)), patients.take(np.arange(80, 120))
    score = ScanSummary.fit(train.mri, train, None)(new.mri, new, None)[:, 0]
    np.testing.assert_allclose(score[new.last] - score[new.first], new.months[new.last], atol=6)


def test_folds_that_share_a_cache_do_not_share_components(tmp_path):
    one, other, _ = split(planted(["mri"], patients=40, volumes=tmp_path))
    ScanSummary.fit(one.patients.mri, one.patients, tmp_path)
    np.testing.assert_array_equal(
        ScanSummary.fit(other.patients.mri, other.patients, tmp_path).directions,
        ScanSummary.fit(other.patients.mri, other.patients, None).directions,
    )


def test_a_cohort_without_a_stream_counts_as_never_scanned():
    vector = HistoryVector.fit(planted().patients)
    unscanned = planted(shape="no-scan").patients
    np.testing.assert_array_equal(vector(unscanned.with_streams(mri=None)), vector(unscanned))


@given(st.floats(1, 1e7))
def test_a_flat_series_has_no_slope_for_the_scaler_to_magnify(level):
    patients = people([(0, 0, level), (1, 7.3, level), (2, 11.9, level)])
    assert summarise(patients, patients.scales.values).slope == 0


def test_the_networks_progression_map_gives_the_history_methods_score(tmp_path):
    patients = planted(("mri",), patients=30, volumes=tmp_path).patients
    volumes = patients.mri
    summary = ScanSummary.fit(volumes, patients, None)(volumes, patients, None)
    scans = volumes.open()[volumes.rows[volumes.available]]
    scores = (scans * progression_map(volumes, patients, None)).sum((1, 2, 3))
    np.testing.assert_allclose(scores, summary[volumes.available, 0], rtol=1e-3, atol=1e-3)
