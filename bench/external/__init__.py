"""`bench predict` and `bench import`: new patients, and predictions made elsewhere."""
