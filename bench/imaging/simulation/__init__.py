"""Simulated MRI and PET volumes."""
