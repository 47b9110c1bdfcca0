"""What is derived from a run folder and can be rebuilt: the report, MLflow and optuna.db."""
