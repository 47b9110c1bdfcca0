"""`bench run` and `bench tune`: from a request to fitted models in the run folder."""
