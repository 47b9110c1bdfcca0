"""Positive controls: planted cohorts on which a full model should beat its ablation."""
