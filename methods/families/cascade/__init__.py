"""CASCADE-Net, its ablations and the baselines of its paper."""

from methods.families.cascade.family import METHODS

__all__ = ["METHODS"]
