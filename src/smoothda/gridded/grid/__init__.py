"""Coordinates, dates, units and geometry of a regular grid."""
