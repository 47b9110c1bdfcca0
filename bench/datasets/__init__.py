"""Readers that turn files into a cohort, and the simulator."""
