"""Any table of visits, read through a cohort.toml or a built-in description."""
