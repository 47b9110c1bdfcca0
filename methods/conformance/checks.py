"""The checks. Each returns what it found to hold, or raises `Fault`."""

import pickletools
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from methods.conformance.follow_up import with_follow_up
from methods.conformance.subject import Fault, Subject, require, require_same
from methods.conformance.undeclared import undeclared_changes
from methods.planted import Shape, planted, split
from protocols.hashing import fingerprint
from protocols.metrics import score
from protocols.patients import Labelled, Patients
from protocols.streams import Measures, Stream, Volumes

FEW = 40  # patients, where a check asks nothing of accuracy
LEARNT_AUC = 0.8
RISK_MARGIN = 0.2
CHANCE_MARGIN = 0.08  # four standard errors or more, for 900 patients


def declaration(subject: Subject) -> str:
    method = subject.method
    require(getattr(method, "name", ""), "the class has no `name`")
    faults = method.declaration_faults()
    require(not faults, "; ".join(faults))
    return "name, needs, settings and search space agree"


def valid_probabilities(subject: Subject) -> str:
    _require_probabilities(subject.proba, subject.test)
    return "one row a patient, which sums to 1"


def planted_signal(subject: Subject) -> str:
    if subject.method.group == "controls" and not np.ptp(subject.proba, axis=0).any():
        return "a control that predicts the same for every patient"
    auc = score(subject.test.labels, subject.proba)["roc_auc"]
    found = f"AUC {auc:.2f} with the label planted in {', '.join(subject.places)}"
    require(auc >= LEARNT_AUC, f"{found}; at least {LEARNT_AUC} is expected")
    return found


def no_signal(subject: Subject) -> str:
    model = subject.fit(planted((), patients=120, classes=subject.classes, seed=1))
    test = planted((), patients=900, classes=subject.classes, seed=2)
    auc = score(test.labels, subject.predict(test.patients, model))["roc_auc"]
    found = f"AUC {auc:.2f} with labels unrelated to any input"
    require(abs(auc - 0.5) <= CHANCE_MARGIN, f"{found}; it reads ids or row order")
    return found


def same_seed(subject: Subject) -> str:
    patients = subject.test.patients
    require_same(subject.proba, subject.predict(patients), "predicting again", 0)
    again = subject.predict(patients, subject.fit(subject.data))
    require_same(subject.proba, again, "fitting again with the same `context.seed`", 0)
    return "a second fit gives identical probabilities"


def patient_order(subject: Subject) -> str:
    order = np.random.default_rng(0).permutation(len(subject.test))
    shuffled = subject.predict(subject.test.patients.take(order))
    require_same(subject.proba[order], shuffled, "shuffling the patients")
    return "shuffled patients keep their probabilities"


def batch_companions(subject: Subject) -> str:
    for chosen in (np.flatnonzero(subject.test.labels == 0), np.array([1])):
        apart = subject.predict(subject.test.patients.take(chosen))
        require_same(subject.proba[chosen], apart, "leaving out other patients")
    return "patients get the same probabilities alone as among others"


def padding(subject: Subject) -> str:
    patients = subject.test.patients
    short = np.flatnonzero(patients.counts == patients.counts.min())
    apart = subject.predict(patients.take(short))
    require_same(subject.proba[short], apart, "leaving out the longer histories")
    return "short histories get the same probabilities beside long ones"


def masked_values(subject: Subject) -> str:
    patients = subject.data.patients

    def spoil(stream: Stream) -> Measures:
        assert isinstance(stream, Measures)
        junk = np.random.default_rng(0).normal(0, 1e4, stream.values.shape)
        return replace(stream, values=np.where(stream.available[:, None], stream.values, junk))

    patients = patients.with_streams(**{name: spoil(s) for name, s in patients.streams.items()})
    spoilt = replace(subject.data, patients=patients)
    proba = subject.predict(split(spoilt)[2].patients, subject.fit(spoilt))
    require_same(subject.proba, proba, "junk in the rows of unavailable scans")
    return "rows of unavailable scans are ignored in fitting and predicting"


def declared_inputs(subject: Subject) -> str:
    patients, names = subject.test.patients, []
    reads = subject.method.reads(patients, subject.model.settings)
    for name, changed in undeclared_changes(patients, reads):
        cause = f"changing {name}, which `sources` leaves out,"
        require_same(subject.proba, subject.predict(changed), cause)
        names.append(name)
    return f"ignores {', '.join(names)}, as declared" if names else "declares every input"


def inputs_untouched(subject: Subject) -> str:
    data = planted(subject.places, patients=FEW)
    train, validation, test = parts = [*subject.parts(data), split(data)[2]]
    before, model = fingerprint(parts), subject.new()
    model.fit(train, validation)
    model.predict_proba(test.patients)
    require(fingerprint(parts) == before, "the patients' arrays, which methods share, were changed")
    return "fitting and predicting leave the patients as they were"


def save_and_load(subject: Subject) -> str:
    restored = subject.predict(subject.test.patients, subject.reloaded(subject.model))
    require_same(subject.proba, restored, "saving and loading", 1e-6)
    return "a loaded model gives the same probabilities"


def no_pickles(subject: Subject) -> str:
    subject.model.save(folder := subject.new_folder())
    found = [path.name for path in folder.rglob("*") if path.is_file() and _is_pickle(path)]
    require(not found, f"{', '.join(found)}: loading a pickle runs code; use safetensors or skops")
    return "no saved file is a pickle"


def learning_curve(subject: Subject) -> str:
    class Pruned(Exception):
        pass

    def prune(step: int, metrics: Mapping[str, float]) -> None:
        raise Pruned

    if subject.model and not subject.curve:
        return "reports none, so its trials are never pruned"
    losses = [point.get("validation_loss", np.nan) for point in subject.curve]
    require(np.isfinite(losses).all(), "a report lacks a finite `validation_loss`")
    try:
        subject.fit(subject.data, report=prune)
    except Pruned:
        return "reports its validation loss, and stops when pruned"
    raise Fault("`fit` swallowed the exception with which `context.report` prunes a trial")


def censoring(subject: Subject) -> str:
    if not (subject.method.weighted or subject.method.survival):
        return "does not declare `weighted`, so the report says that it ignores censoring weights"
    data = with_follow_up(planted((), patients=3 * FEW), censored=0.8)
    model, patients = subject.fit(data), split(data)[2].patients
    proba = subject.predict(patients, model)
    require_same(proba, subject.predict(patients, subject.reloaded(model)), "reloading", 1e-6)
    found = f"mean risk {(risk := proba[:, 1].mean()):.2f}"
    if subject.method.survival:
        found += " where 0.50 of all patients convert, and 0.83 of the complete cases"
        require(abs(risk - 0.5) < RISK_MARGIN, found)
    else:
        unweighted = subject.predict(patients, subject.fit(replace(data, weights=None)))[:, 1]
        found += f" with weights that favour the stable, and {unweighted.mean():.2f} without"
        # The margin is for learners such as unpruned trees, which weights move only at random.
        follows = (proba[:, 1] != unweighted).any() and risk < unweighted.mean() + RISK_MARGIN
        require(follows, f"{found}; `weighted` is declared")
    return found


def hard_shape(shape: Shape, subject: Subject) -> str:
    unusual = planted(subject.places, patients=FEW, classes=subject.classes, shape=shape, seed=3)
    _require_probabilities(subject.predict(unusual.patients), unusual)
    cohort = planted(subject.places, patients=FEW, shape=shape, seed=3)
    return "predicts for such patients; " + _fit_if_able(subject, cohort)


def no_imaging(subject: Subject) -> str:
    return _fit_if_able(subject, planted(subject.places, patients=FEW, streams=()))


def volumes(subject: Subject) -> str:
    data = planted(subject.places, patients=FEW, volumes=subject.folder, missing=0.3)
    model, test = subject.fit(data), split(data)[2]
    proba = subject.predict(test.patients, model)
    _require_probabilities(proba, test)
    patients = _with_own_scans_only(test.patients, subject.new_folder())
    apart = subject.predict(patients, subject.reloaded(model))
    require_same(proba, apart, "reloading the model and spoiling other patients' scans", 1e-4)
    return "fits, saves and loads on 3D scans, and reads no other patient's"


def _fit_if_able(subject: Subject, data: Labelled) -> str:
    if reason := subject.method.lacks(data.patients):
        return f"would be skipped on such a cohort: {reason}"
    _require_probabilities(subject.predict(data.patients, subject.fit(data)), data)
    return "fits on such a cohort"


def _require_probabilities(proba: np.ndarray, data: Labelled) -> None:
    shape = (len(data), len(data.classes))
    require(proba.shape == shape, f"probabilities have shape {proba.shape}, not {shape}")
    require(np.isfinite(proba).all(), "some probabilities are NaN or infinite")
    require((proba >= 0).all(), "some probabilities are negative")
    require(np.abs(proba.sum(axis=1) - 1).max() <= 1e-5, "a row does not sum to 1")


def _with_own_scans_only(patients: Patients, folder: Path) -> Patients:
    """The same patients, in stores whose other scans are junk, the first and last among them."""

    def move(name: str, stream: Stream) -> Volumes:
        assert isinstance(stream, Volumes)
        own = stream.open()[stream.rows[stream.available]]
        junk = np.full_like(own[:1], 50)
        np.save(path := folder / f"{name}.npy", np.concatenate([junk, own, junk]))
        rows = np.where(stream.available, np.cumsum(stream.available), -1)
        return Volumes(path, fingerprint(stream), rows)

    return patients.with_streams(**{name: move(name, s) for name, s in patients.streams.items()})


def _is_pickle(path: Path) -> bool:
    if zipfile.is_zipfile(path):  # as torch.save writes
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(".pkl") for name in archive.namelist())
    try:
        # joblib puts raw arrays between the opcodes, so only the opening is read.
        opcodes = pickletools.genops(path.read_bytes())
        return next(opcodes)[0].name == "PROTO" and bool(next(opcodes))
    except ValueError:
        return False


CHECKS: dict[str, Callable[[Subject], str]] = {
    "declaration": declaration,
    "valid probabilities": valid_probabilities,
    "planted signal": planted_signal,
    "no signal": no_signal,
    "same seed": same_seed,
    "patient order": patient_order,
    "batch companions": batch_companions,
    "padding": padding,
    "masked values": masked_values,
    "declared inputs": declared_inputs,
    "inputs untouched": inputs_untouched,
    "save and load": save_and_load,
    "no pickles": no_pickles,
    "learning curve": learning_curve,
    "censoring": censoring,
    "one visit": partial(hard_shape, "one-visit"),
    "no scan": partial(hard_shape, "no-scan"),
    "20-year gaps": partial(hard_shape, "long-gaps"),
    "no imaging": no_imaging,
    "volumes": volumes,
}
