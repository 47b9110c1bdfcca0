"""Saved models and cached arrays, in formats that hold no code."""
