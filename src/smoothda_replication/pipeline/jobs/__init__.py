"""Experiments, their jobs, and the files that jobs write."""
