import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.numpy import load, save

from methods.vectors.scaling import Scaler, StaticEncoder
from protocols.streams import Columns

NAN = np.nan


def test_missing_values_take_the_training_median_before_standardising():
    scaler = Scaler.fit(np.array([[1.0], [2.0], [9.0], [NAN]]))
    filled = np.array([1, 2, 9, 2])
    expected = (np.array([[2], [100]]) - filled.mean()) / filled.std()
    np.testing.assert_allclose(scaler(np.array([[NAN], [100.0]])), expected, rtol=1e-6)


def test_columns_that_never_varied_in_training_stay_zero():
    scaler = Scaler.fit(np.array([[0.1, NAN]] * 7))
    assert not scaler(np.array([[5.0, 1e6]])).any()


@given(
    arrays(
        float,
        array_shapes(min_dims=2, max_dims=2, min_side=0),
        elements=st.integers(-(10**6), 10**6).map(float) | st.just(NAN),
    )
)
def test_any_training_table_comes_out_finite_and_centred(values):
    scaled = Scaler.fit(values)(values)
    assert scaled.shape == values.shape
    np.testing.assert_allclose(scaled.sum(axis=0), 0, atol=1e-4)


def test_categories_are_matched_by_name_and_survive_safetensors():
    train = Columns(("site", "age"), np.array([[0, 60.0], [2, 80.0]]), {"site": ("a", "b", "c")})
    encoder = StaticEncoder.from_state(load(save(StaticEncoder.fit(train).state("s."))), "s.")
    rows = np.array([[1, 60.0], [0, 80.0], [2, NAN], [NAN, 70.0]])
    other = encoder(Columns(train.names, rows, {"site": ("c", "a", "b")}))
    assert other.shape == (4, encoder.width) == (4, 3)
    np.testing.assert_array_equal(other[:2], encoder(train))
    assert other[:2, 1:].sum(axis=0).tolist() == [1, 1]
    assert not other[2:].any()


def test_a_cohort_may_have_no_static_columns():
    nothing = Columns((), np.empty((4, 0)))
    encoder = StaticEncoder.from_state(load(save(StaticEncoder.fit(nothing).state())))
    assert encoder(nothing).shape == (4, 0)
