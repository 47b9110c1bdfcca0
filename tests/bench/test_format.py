import json
from dataclasses import dataclass

import pytest

from bench import api
from bench.store.fingerprints import data_fingerprint
from methods.planted import planted
from protocols.errors import InputError
from protocols.patients import Labelled


def test_a_folder_of_a_newer_release_is_refused(tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99, "rows": []}))
    with pytest.raises(InputError, match=r"newer release \(format 99"):
        api.report(tmp_path)


def test_a_new_field_leaves_the_data_fingerprint_as_it_is():
    @dataclass(frozen=True)
    class Wider(Labelled):
        added: int = 1

    data = planted(patients=20)
    assert data_fingerprint(Wider(data.patients, data.labels, data.classes)) == data_fingerprint(
        data
    )
    assert data_fingerprint(planted(patients=20, seed=1)) != data_fingerprint(data)
