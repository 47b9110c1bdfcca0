"""From patients to standardised arrays, by statistics of the training patients alone."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from methods.contract import STREAMS, Context, Settings
from methods.neural.scans.embeddings import Embedder, FoldFitted, Pretrained
from methods.neural.settings import is_pretrained
from methods.storage.arrays import Arrays, nest, part
from methods.vectors.scaling import Scaler, StaticEncoder
from protocols.errors import InputError
from protocols.patients import Labelled, Patients
from protocols.streams import Stream, Volumes

# What a stream holds, as JSON: {"shape": [x, y, z]} or {"measures": [names]}.
Form = dict[str, list[Any]]


def form_of(stream: Stream) -> Form:
    if isinstance(stream, Volumes):
        return {"shape": list(stream.shape)}
    return {"measures": list(stream.names)}


@dataclass(frozen=True)
class Inputs:
    """The fitted preprocessing. `forms` lists the streams; one without a scaler is end to end."""

    scales: Scaler
    static: StaticEncoder
    forms: dict[str, Form]
    scalers: dict[str, Scaler]
    embedders: dict[str, Embedder]

    @classmethod
    def fit(
        cls, train: Labelled, streams: dict[str, Stream], settings: Settings, context: Context
    ) -> Self:
        patients = train.patients
        scales = Scaler.fit(patients.carry_forward(patients.scales.values))
        forms = {name: form_of(stream) for name, stream in streams.items()}
        inputs = cls(scales, StaticEncoder.fit(patients.static), forms, {}, {})
        for name, stream in streams.items():
            if isinstance(stream, Volumes):
                if settings["encoder_mode"] == "end-to-end":
                    continue
                inputs.embedders[name] = (
                    Pretrained(settings, context)
                    if is_pretrained(settings)
                    else FoldFitted.fit(settings, context, stream, train)
                )
            inputs.scalers[name] = Scaler.fit(inputs._numbers(patients, name, training=True))
        return inputs

    @property
    def end_to_end(self) -> dict[str, tuple[int, ...]]:
        """The scan shape of each stream whose encoder trains with the network."""
        return {n: tuple(form["shape"]) for n, form in self.forms.items() if n not in self.scalers}

    def streams_of(self, patients: Patients) -> dict[str, Stream]:
        """The streams in use of which these patients have any scan."""
        streams = {
            n: s for n, s in patients.streams.items() if n in self.forms and s.available.any()
        }
        for name, stream in streams.items():
            if form_of(stream) != self.forms[name]:
                raise InputError(
                    f"The model was trained on {name.upper()} with {_in_words(self.forms[name])}, "
                    f"but these patients have {_in_words(form_of(stream))}. Prepare them alike."
                )
        return streams

    def per_visit(self, patients: Patients, training: bool) -> Arrays:
        visits, streams = len(patients.months), self.streams_of(patients)
        fields = {
            "seen": np.ones(visits, bool),
            "months": patients.months.astype(float),
            "slots": patients.slots.astype(np.int64),
            "scales": self.scales(patients.carry_forward(patients.scales.values)),
        }
        for name in STREAMS:
            scaler, stream = self.scalers.get(name), streams.get(name)
            fields[f"has_{name}"] = stream.available if stream else np.zeros(visits, bool)
            fields[name] = np.zeros((visits, scaler.width if scaler else 0), np.float32)
            if scaler and stream:
                fields[name][stream.available] = scaler(self._numbers(patients, name, training))
        return fields

    def _numbers(self, patients: Patients, name: str, training: bool) -> np.ndarray:
        stream = patients.streams[name]
        if isinstance(stream, Volumes):
            embedder = self.embedders[name]
            if training and isinstance(embedder, FoldFitted):
                return embedder.of_training(stream)
            return embedder(stream)
        # Carried forward, since imputing the median would look like a change.
        values = np.where(stream.available[:, None], stream.values, np.nan)
        return patients.carry_forward(values)[stream.available]

    def state(self) -> Arrays:
        groups = {"scales": self.scales.state(), "static": self.static.state()}
        groups |= {f"{name}_scaler": scaler.state() for name, scaler in self.scalers.items()}
        groups |= {f"{name}_encoder": embedder.state() for name, embedder in self.embedders.items()}
        return nest(groups)

    @classmethod
    def from_state(
        cls, arrays: Arrays, forms: dict[str, Form], settings: Settings, context: Context
    ) -> Self:
        scales = Scaler.from_state(part(arrays, "scales"))
        inputs = cls(scales, StaticEncoder.from_state(part(arrays, "static")), forms, {}, {})
        for name, form in forms.items():
            if saved := part(arrays, f"{name}_scaler"):
                inputs.scalers[name] = Scaler.from_state(saved)
            if saved := part(arrays, f"{name}_encoder"):
                inputs.embedders[name] = (
                    Pretrained(settings, context, saved)
                    if is_pretrained(settings)
                    else FoldFitted(settings, context, tuple(form["shape"]), saved)
                )
        return inputs


def _in_words(form: Form) -> str:
    if "shape" in form:
        return "volumes of " + "x".join(map(str, form["shape"]))
    return "the measures " + ", ".join(form["measures"])
