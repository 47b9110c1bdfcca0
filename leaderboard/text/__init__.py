"""The report's prose, and how names and numbers are written."""
