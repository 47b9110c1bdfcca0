"""The commands of `bench`. They import heavy libraries only when they run."""
