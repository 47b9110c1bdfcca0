"""What is the same for every method: cohorts, inclusion, labels, folds and metrics."""
