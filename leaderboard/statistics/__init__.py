"""Paired tests between methods that were scored on the same patients."""
