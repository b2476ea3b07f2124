"""Screening, transformation and the mean model."""
