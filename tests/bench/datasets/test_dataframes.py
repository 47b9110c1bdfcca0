import io
import tomllib

import pandas as pd
import pytest

from bench.datasets.read import read_dataset
from protocols.errors import InputError
from protocols.hashing import fingerprint
from tests.bench.datasets.made_up import ADNIMERGE, COHORT_TOML, VISITS, described, digest, write

DESCRIPTION = {k: v for k, v in tomllib.loads(COHORT_TOML).items() if k != "table"}
DTYPES = {
    "as read": lambda f: f,
    "nullable": lambda f: f.convert_dtypes(),
    "arrow": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "categorical": lambda f: f.astype("category"),
    "single": lambda f: f.astype(dict.fromkeys(f.select_dtypes("number"), "float32")),
    "nullable single": lambda f: f.astype(dict.fromkeys(f.select_dtypes("number"), "Float32")),
    "dates": lambda f: f.astype(dict.fromkeys(f.filter(["EXAMDATE"]), "datetime64[ns, UTC]")),
    "id in the index": lambda f: f.set_index(f.columns[0]),
    "id in both": lambda f: f.set_index(list(f.columns[:2]), drop=False),
    "shuffled": lambda f: f.sample(frac=1, random_state=0).set_axis([7] * len(f)),
}


@pytest.mark.parametrize("change", DTYPES.values(), ids=DTYPES)
def test_a_dataframe_is_read_as_its_csv(tmp_path, change):
    for text, path, description in (
        (ADNIMERGE, write(tmp_path / "merged.csv", ADNIMERGE), None),
        (VISITS, described(tmp_path), DESCRIPTION),
    ):
        frame = change(pd.read_csv(io.StringIO(text)))
        before = frame.copy()
        assert fingerprint(read_dataset(frame, description=description).cohort) == digest(path)
        pd.testing.assert_frame_equal(frame, before)


def test_the_data_stands_in_for_the_descriptions_table(tmp_path):
    toml, other = described(tmp_path), VISITS.replace("7123", "7000")
    expected = digest(described(tmp_path / "other", other))
    unnamed = pd.read_csv(io.StringIO(other), index_col="id").rename_axis(None)
    for data, description in (
        (tmp_path / "other" / "visits.csv", toml),
        (str(tmp_path / "other" / "visits.csv"), DESCRIPTION),
        (unnamed, DESCRIPTION | {"patient": "row.names"}),
    ):
        assert fingerprint(read_dataset(data, description=description).cohort) == expected


def test_what_cannot_be_read_says_why(tmp_path):
    frame = pd.read_csv(io.StringIO(VISITS))
    for data, description, words in (
        (frame, None, "with description="),
        (pd.DataFrame(), None, "with description="),
        (frame.to_numpy(), None, "not ndarray"),
        (frame, ["id"], "path of a cohort.toml"),
        (frame, DESCRIPTION | {"scale": []}, "did you mean 'scales'"),
        (described(tmp_path), DESCRIPTION, "a description itself"),
    ):
        with pytest.raises(InputError, match=words):
            read_dataset(data, description=description)
