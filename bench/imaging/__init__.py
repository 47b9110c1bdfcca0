"""Image volumes: preprocessing, simulation and the memory-mapped cache."""
