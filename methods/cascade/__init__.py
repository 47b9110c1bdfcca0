"""CASCADE-Net, its ablations and the baselines of its paper."""

from methods.cascade.family import METHODS

__all__ = ["METHODS"]
