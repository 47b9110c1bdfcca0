"""Simulated cohorts in ADNI's formats. docs/simulator.md explains each figure."""

from bench.datasets.simulation.cohort import Simulation, simulate
from bench.datasets.simulation.files import FORMS, simulated_dataset, write_simulation

__all__ = ["FORMS", "Simulation", "simulate", "simulated_dataset", "write_simulation"]
