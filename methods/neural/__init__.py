"""The one trainer of every neural method, with its batches, layers and scan encoders."""
