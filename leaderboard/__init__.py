"""Stored predictions in; scores, paired tests, tables, figures and the page out."""
