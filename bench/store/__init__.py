"""The run folder: its layout, its JSON records, and the migration of older formats."""
