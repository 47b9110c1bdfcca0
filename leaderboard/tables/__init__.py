"""The report's tables, as rows of plain text."""
