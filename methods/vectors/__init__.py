"""Ways to turn each patient's ragged history into one row of numbers."""

from methods.vectors.base import Vector
from methods.vectors.grid import GridVector
from methods.vectors.history import HistoryVector

__all__ = ["GridVector", "HistoryVector", "Vector"]
