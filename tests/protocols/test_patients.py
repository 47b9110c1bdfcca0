import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from tests.protocols.cohorts import cohort, visit

histories = st.lists(
    st.lists(st.sampled_from([np.nan, 1.0, 2.0, 3.0]), min_size=1, max_size=5),
    min_size=1,
    max_size=6,
)


def patients_of(scales):
    return cohort(
        **{
            f"p{i}": [visit(6 * k, scale=value, mri=value > 1) for k, value in enumerate(values)]
            for i, values in enumerate(scales)
        }
    ).patients


@given(histories)
def test_carrying_forward_stays_within_a_patient(scales):
    patients = patients_of(scales)
    expected = pd.DataFrame(patients.scales.values).groupby(patients.owner).ffill()
    np.testing.assert_array_equal(patients.carry_forward(patients.scales.values), expected)


@given(histories, st.randoms())
def test_patients_take_their_visits_and_masks_with_them(scales, random):
    chosen = random.sample(range(len(scales)), random.randint(1, len(scales)))
    taken = patients_of(scales).take(np.array(chosen))
    expected = np.concatenate([scales[i] for i in chosen])
    assert taken.ids.tolist() == [f"p{i}" for i in chosen]
    np.testing.assert_array_equal(taken.scales.values[:, 0], expected)
    np.testing.assert_array_equal(taken.mri.available, expected > 1)
