"""Estimating a fit's duration from a few timed steps."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from methods.neural.batch import read_scans
from methods.neural.hooks import NetworkHooks
from methods.neural.model import Model
from methods.neural.scans.cross_fit import MEMBER_TRAINING, MEMBERS
from methods.neural.scans.encoders import encoder_width, new_encoder
from methods.neural.settings import is_pretrained
from methods.neural.training.seeding import seeded
from methods.neural.training.trainer import Trainer
from protocols.patients import Labelled
from protocols.streams import Measures, Volumes

# Enough to keep the device busy: on a CPU one full-size scan, on a GPU eight.
SAMPLE_VOXELS = {"cpu": 500_000, "cuda": 8_000_000}
# A forward pass is about a third of a training step.
FORWARD_SHARE = 1 / 3


def estimate_seconds(
    method: NetworkHooks, train: Labelled, validation: Labelled
) -> dict[str, float]:
    """The time to `max_epochs`. Encoders are timed on their own, so one scan is enough."""
    settings, device = method.settings, torch.device(method.context.device)
    volumes = {n: s for n, s in method.imaging(train.patients).items() if isinstance(s, Volumes)}
    passes = settings["max_epochs"] * (1 + FORWARD_SHARE * len(validation) / len(train))
    seconds = {"fit": 0.0}
    with seeded(0, device):
        end_to_end = volumes and settings["encoder_mode"] == "end-to-end"
        if end_to_end:
            encoders, width = method.build_encoders({n: s.shape for n, s in volumes.items()})
        else:
            encoders = {name: new_encoder(settings, s.shape) for name, s in volumes.items()}
            width = encoder_width(settings) if volumes else 0
        for name, stream in volumes.items():
            frozen = not end_to_end and is_pretrained(settings)
            each = _seconds_a_scan(encoders[name], stream, device, learns=not frozen)
            if end_to_end:
                seconds["fit"] += passes * each * stream.available.sum()
            elif frozen:
                seconds[f"pretrained {name} embeddings"] = each * len(stream.open())
            else:
                epochs = MEMBER_TRAINING["max_epochs"] * (MEMBERS - 1 + FORWARD_SHARE)
                seconds[f"{name} encoder"] = epochs * each * stream.available.sum()
        steps = math.ceil(len(train) / settings["batch_size"])
        seconds["fit"] += passes * steps * _seconds_a_step(method, train, volumes, width)
    return {name: float(value) for name, value in seconds.items()}


def _seconds_a_scan(
    encoder: torch.nn.Module, stream: Volumes, device: torch.device, learns: bool
) -> float:
    encoder.to(device).train(learns).requires_grad_(learns)
    count = math.ceil(SAMPLE_VOXELS.get(device.type, 1) / math.prod(stream.shape))
    rows = stream.rows[stream.available][:count]

    def step() -> None:
        embeddings = encoder(read_scans(stream.open(), rows, device))
        if learns:
            embeddings.square().mean().backward()

    return _fastest(step, device, repeats=2) / len(rows)


def _seconds_a_step(
    method: NetworkHooks, train: Labelled, volumes: dict[str, Volumes], width: int
) -> float:
    """A step of the network alone, with random numbers standing in for the embeddings."""
    size, names = min(method.settings["batch_size"], len(train)), tuple(map(str, range(width)))
    noise = np.random.default_rng(0).standard_normal((len(train.patients.months), width), "float32")
    stand_ins = {name: Measures(names, noise, s.available) for name, s in volumes.items()}
    train = replace(train, patients=train.patients.with_streams(**stand_ins))
    problem = Model.start(method, train).problem(train, train.take(np.arange(1)))
    trainer = Trainer(problem, method.settings, method.context)
    problem.model.train()
    step, patients = trainer.stepper(), torch.randperm(len(train))[:size].to(trainer.order_device)
    return _fastest(lambda: step(patients), trainer.device, repeats=4)


def _fastest(work: Callable[[], None], device: torch.device, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        torch.zeros((), device=device).item()  # waits for the device
        times.append(time.perf_counter() - start)
    return min(times)
