"""Summaries of stored outputs. Each is an aggregate that names no patient."""

SMALLEST_GROUP = 10  # nothing is shown for a subgroup, bin or map of fewer patients
SMALLEST_CLASS = 5  # a class of fewer patients would swing a score by itself
