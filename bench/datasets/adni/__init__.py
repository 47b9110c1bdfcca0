"""ADNI's merged table, its raw tables and Clinica's folders, which all give one cohort."""
