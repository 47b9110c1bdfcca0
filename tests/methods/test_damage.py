"""A damaged cache entry or checkpoint is computed again."""

import numpy as np
import pytest

from methods.contract import Context
from methods.families.fusion import ScaleOnly
from methods.neural.training import checkpoint
from methods.planted import planted, split
from methods.storage.cache import cached
from tests.methods.neural.helpers import fitted

DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "text": lambda data: b"not what it was",
    "overwritten": lambda data: (
        data[: len(data) // 2] + b"\x01" * 512 + data[len(data) // 2 + 512 :]
    ),
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_damaged_cache_entry_is_computed_once_more(damage, tmp_path):
    calls = []

    def compute():
        calls.append(1)
        return {"values": np.arange(1000.0)[::2], "none": np.empty((0, 3)), "one": np.array(True)}

    cached(tmp_path, "key", compute)
    path = tmp_path / "key.safetensors"
    path.write_bytes(damage(path.read_bytes()))
    for _ in range(2):
        found = cached(tmp_path, "key", compute)
        assert found.keys() == {"values", "none", "one"}
        np.testing.assert_array_equal(found["values"], np.arange(0, 1000, 2))
    assert len(calls) == 2


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_fit_with_a_damaged_checkpoint_starts_again(damage, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "SECONDS_AT_RISK", 0)
    train, validation, test = split(planted(patients=20))

    def predictions():
        method = fitted(ScaleOnly, train, validation, Context(checkpoint=tmp_path), max_epochs=1)
        return method.predict_proba(test.patients)

    expected, path = predictions(), tmp_path / "epoch.pt"
    assert checkpoint.Checkpoint(tmp_path).read()
    path.write_bytes(damage(path.read_bytes()))
    assert checkpoint.Checkpoint(tmp_path).read() is None
    np.testing.assert_array_equal(predictions(), expected)
