"""Survival methods, which learn from every patient's time and event."""

from methods.families.survival.cox import Cox
from methods.families.survival.network import HazardMLP
from methods.families.survival.trees import HazardLightGBM

METHODS = (Cox, HazardLightGBM, HazardMLP)
