"""Encoders from 3D scans to embeddings."""
