import pickle
import sys
from contextlib import suppress
from itertools import count

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from methods.conformance import check_method
from methods.conformance.checks import CHECKS
from methods.contract import Method, Range
from methods.registry import built_in
from protocols.streams import Volumes
from tests.methods.apart import apart


def failures(method):
    return {check.name: check.message for check in check_method(method) if not check.passed}


def failures_and_torch(method):
    return failures(method), "torch" in sys.modules


@pytest.mark.parametrize("method", built_in().values(), ids=built_in())
def test_every_built_in_method_conforms(method):
    if method.uses_torch:
        assert failures(method) == {}
    else:
        assert apart(failures_and_torch, method) == ({}, False)


@pytest.mark.parametrize("method", built_in().values(), ids=built_in())
def test_methods_with_settings_can_be_tuned_from_their_defaults(method):
    assert bool(method.space) == bool(method.defaults)
    for preset in ("paper", "quick"):
        for name, values in method.space.items():
            value = method.preset(preset)[name]
            within = isinstance(values, Range) and values.low <= value <= values.high
            assert within or (isinstance(values, tuple) and value in values), (preset, name)


class Sound(Method):
    """The nearest class mean of one reading. Each subclass below adds one fault."""

    name = "sound"

    def reading(self, patients):
        return np.nan_to_num(patients.carry_forward(patients.scales.values)[patients.last, 2])

    def fit(self, train, validation):
        reading = self.reading(train.patients)
        self.means = np.bincount(train.labels, reading) / np.bincount(train.labels)

    def predict_proba(self, patients):
        closeness = 1 / (1 + (self.reading(patients)[:, None] - self.means) ** 2)
        return closeness / closeness.sum(axis=1, keepdims=True)

    def save(self, folder):
        save_file({"means": self.means}, folder / "means.safetensors")

    def load(self, folder):
        self.means = load_file(folder / "means.safetensors")["means"]


def adding(term):
    class Faulty(Sound):
        def reading(self, patients):
            with np.errstate(all="ignore"):
                return super().reading(patients) + term(patients)

    return Faulty


class Misdeclared(Sound):
    space = {"depth": Range(1, 4)}


class Unnormalised(Sound):
    def predict_proba(self, patients):
        return 2 * super().predict_proba(patients)


class Blind(Sound):
    def reading(self, patients):
        return np.zeros(len(patients))


class IgnoresWhatItNeeds(Sound):
    needs = ("mri",)


class ReadsIds(Sound):
    def reading(self, patients):
        return np.array([int(patient[-5:]) % 3 for patient in patients.ids], float)


class Unseeded(Sound):
    fits = count()

    def fit(self, train, validation):
        super().fit(train, validation)
        self.means += 0.01 * next(self.fits)


class FillsInPlace(Sound):
    def reading(self, patients):
        np.nan_to_num(patients.scales.values, copy=False)
        return super().reading(patients)


class Forgetful(Sound):
    def load(self, folder):
        super().load(folder)
        self.means = self.means.round()


class Pickles(Sound):
    def save(self, folder):
        super().save(folder)
        (folder / "model.bin").write_bytes(pickle.dumps(self.means))


class SavesWithTorch(Sound):
    def save(self, folder):
        import torch

        super().save(folder)
        torch.save(torch.zeros(1), folder / "model.pt")


class Unstoppable(Sound):
    def fit(self, train, validation):
        with suppress(Exception):
            self.context.report(1, {"validation_loss": 1.0})
        super().fit(train, validation)


class IgnoresWeights(Sound):
    weighted = True


class DropsTheCensored(Sound):
    survival = True

    def fit(self, train, validation):
        self.means = train.class_counts / train.class_counts.sum()

    def predict_proba(self, patients):
        return np.tile(self.means, (len(patients), 1))


def first_measure(patients):
    if patients.mri is None or isinstance(patients.mri, Volumes):
        return 0
    return 1e-4 * np.nan_to_num(patients.mri.values[patients.last, 0])


def last_scan(patients):
    """Row -1, which means no scan, silently reads the store's last scan."""
    if not isinstance(patients.mri, Volumes):
        return 0
    return patients.mri.open()[patients.mri.rows[patients.last]].mean(axis=(1, 2, 3), dtype=float)


def scans(patients):
    return patients.count(patients.mri.available)


def declaring(method, *kinds):
    return type("Declaring", (method,), {"sources": classmethod(lambda cls, settings: kinds)})


FAULTS = [
    ("declaration", declaring(Sound, "scales", "age")),
    ("declared inputs", declaring(Sound, "static", "blanks")),
    ("declared inputs", declaring(adding(lambda p: p.months[p.last] / 99), "scales")),
    ("declared inputs", declaring(adding(lambda p: np.isnan(p.static.values[:, 0])), "scales")),
    ("declared inputs", declaring(adding(lambda p: scans(p) / 9), "scales", "pet")),
    ("declaration", Misdeclared),
    ("valid probabilities", Unnormalised),
    ("planted signal", Blind),
    ("planted signal", IgnoresWhatItNeeds),
    ("no signal", ReadsIds),
    ("same seed", Unseeded),
    ("patient order", adding(lambda p: 0.01 * np.arange(len(p)))),
    ("batch companions", adding(lambda p: 0.1 * np.nanmean(p.scales.values[:, 2]))),
    ("padding", adding(lambda p: p.counts / p.counts.max())),
    ("masked values", adding(first_measure)),
    ("inputs untouched", FillsInPlace),
    ("save and load", Forgetful),
    ("no pickles", Pickles),
    ("no pickles", SavesWithTorch),
    ("learning curve", Unstoppable),
    ("censoring", IgnoresWeights),
    ("censoring", DropsTheCensored),
    ("one visit", adding(lambda p: 0 / (p.counts - 1))),
    ("no scan", adding(lambda p: 0 / scans(p))),
    ("20-year gaps", adding(lambda p: 0 * np.exp(p.months[p.last] / 6, dtype=np.float32))),
    ("no imaging", adding(scans)),
    ("volumes", adding(last_scan)),
]


def test_the_method_without_a_fault_passes():
    assert failures(Sound) == {}


@pytest.mark.parametrize(("check", "method"), FAULTS, ids=[check for check, _ in FAULTS])
def test_each_check_catches_its_fault(check, method):
    assert check in failures(method)


def test_no_check_is_left_without_a_fault():
    assert {check for check, _ in FAULTS} == set(CHECKS)


def test_a_crash_fails_checks_with_its_message():
    class Crashes(Sound):
        def fit(self, train, validation):
            raise KeyError("age")

    assert failures(Crashes)["same seed"] == "raised KeyError: 'age'"
