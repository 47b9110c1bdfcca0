"""Tables as people save them. Nothing here knows a cohort's columns."""
