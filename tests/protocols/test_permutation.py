import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from methods.planted import planted
from protocols.hashing import fingerprint
from protocols.permutation import permuted, unscanned

PATIENTS = planted(patients=40, missing=0).patients
INPUTS = ["memory", "errors", "speed", "age", "sex", "mri_a", "mri_b", "pet"]


@given(st.permutations(range(40)), st.sets(st.sampled_from(INPUTS)))
def test_a_history_moves_whole_and_every_other_input_stays(donors, inputs):
    donors = np.array(donors)
    moved = permuted(PATIENTS, inputs, donors)
    assert fingerprint(moved.without(inputs)) == fingerprint(PATIENTS.without(inputs))
    for field in ("scales", "mri", "pet"):
        old, new = getattr(PATIENTS, field), getattr(moved, field)
        chosen = [name in inputs or field in inputs for name in old.names]
        for end in (PATIENTS.first, PATIENTS.last):
            assert (new.values[end][:, chosen] == old.values[end[donors]][:, chosen]).all()
    chosen = [name in inputs for name in PATIENTS.static.names]
    assert (moved.static.values[:, chosen] == PATIENTS.static.values[donors][:, chosen]).all()


def test_a_withheld_stream_has_no_scan_as_measures_or_as_volumes(tmp_path):
    for patients in (PATIENTS, planted(patients=6, volumes=tmp_path).patients):
        without = unscanned(patients, "mri")
        assert not without.mri.available.any() and without.pet is patients.pet
