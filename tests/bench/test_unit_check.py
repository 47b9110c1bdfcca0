from dataclasses import replace

import numpy as np
import pytest

from bench.datasets.simulation import simulate, simulated_dataset
from bench.external.unit_check import refuse_other_units
from bench.run.ranges import input_ranges
from protocols.errors import InputError
from protocols.protocol import load_protocol
from protocols.task import make_task


def cohort(seed):
    study = simulated_dataset(simulate(patients=400, seed=seed))
    return make_task(study.cohort, load_protocol("adni5fold")).data


@pytest.fixture(scope="module")
def trained():
    return input_ranges(cohort(0).patients)


@pytest.fixture(scope="module")
def new():
    return cohort(1)


def converted(patients, field, name, convert):
    table = getattr(patients, field)
    values, column = table.values.copy(), table.names.index(name)
    values[:, column] = convert(values[:, column])
    changed = {field: replace(table, values=values)}
    return (
        patients.with_streams(**changed)
        if field in patients.streams
        else replace(patients, **changed)
    )


@pytest.mark.parametrize(
    ("field", "name", "convert", "people"),
    [
        ("mri", "Hippocampus", lambda mm3: mm3 / 1000, 300),
        ("mri", "Hippocampus", lambda mm3: mm3 / 1000, 1),
        ("static", "AGE", lambda years: years * 12, 1),
        ("scales", "ADAS13", lambda points: points / 85, 300),
        ("scales", "RAVLT_perc_forgetting", lambda percent: percent / 100, 300),
    ],
)
def test_other_units_are_refused(trained, new, field, name, convert, people):
    patients = new.patients.take(np.arange(people))
    refuse_other_units(patients, trained)
    with pytest.raises(InputError, match=f"codes: {name} ran from [^;]*$"):
        refuse_other_units(converted(patients, field, name, convert), trained)


def test_a_cohort_of_one_stage_is_no_other_unit(trained, new):
    for stage in range(3):
        refuse_other_units(new.patients.take(np.flatnonzero(new.labels == stage)), trained)


def test_shifted_codes_are_refused_but_a_rare_third_one_is_not(new):
    carriers = converted(new.patients, "static", "APOE4", np.sign)
    refuse_other_units(new.patients, input_ranges(carriers))
    shifted = converted(carriers, "static", "APOE4", lambda code: code + 1)
    with pytest.raises(InputError, match="APOE4 was 0 or 1 in training, but holds 2"):
        refuse_other_units(shifted, input_ranges(carriers))
