"""Simulated cohorts in ADNI's formats. docs/simulator.md gives the grounds for each figure."""

from bench.datasets.simulation.cohort import KINDS, SIGNALS, Simulation, simulate
from bench.datasets.simulation.files import FORMS, simulated_dataset, write_simulation

__all__ = [
    "FORMS",
    "KINDS",
    "SIGNALS",
    "Simulation",
    "simulate",
    "simulated_dataset",
    "write_simulation",
]
