"""The settings that all neural methods share, and the values that they may take."""

from methods.contract import Settings
from methods.limits import Allowed, Limits
from methods.med3d.weights import PRETRAINED, RANDOM

TRAINING: Settings = {
    "max_epochs": 100,
    "batch_size": 8,
    "learning_rate": 1e-3,
    "weight_decay": 0.01,
    "schedule": "cosine",
    "warmup_epochs": 5,
    "patience": 20,
    "stop_on": "macro_f1",
}
QUICK_TRAINING: Settings = {
    "max_epochs": 15,
    "batch_size": 64,
    "learning_rate": 3e-3,
    "warmup_epochs": 2,
    "patience": 6,
    "stop_on": "loss",
}

SCANS: Settings = {
    "encoder": "med3d",
    "encoder_mode": "end-to-end",
    "encoder_learning_rate": 1e-4,
    "weights": PRETRAINED,
    "geometry": "dilated",
    "precision": "auto",
}
QUICK_SCANS: Settings = {
    "encoder": "small",
    "encoder_mode": "cached",
    "encoder_learning_rate": 1e-3,
}


LIMITS: Limits = {
    "max_epochs": Allowed(1, 100_000),
    "batch_size": Allowed(1),
    "learning_rate": Allowed(1e-9),
    "weight_decay": Allowed(0.0),
    "schedule": ("cosine", "constant"),
    "warmup_epochs": Allowed(0),
    "patience": Allowed(1),
    "stop_on": ("macro_f1", "loss"),
    "encoder": ("med3d", "small"),
    "encoder_mode": ("end-to-end", "cached"),
    "encoder_learning_rate": Allowed(0.0),
    "geometry": ("dilated", "strided"),
    "precision": ("auto", "float32"),
}


def is_pretrained(settings: Settings) -> bool:
    return settings["encoder"] == "med3d" and settings["weights"] != RANDOM
