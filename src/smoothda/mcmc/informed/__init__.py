"""The informed sampler: its `kernel`, mode search, linearisations and proposal distributions."""
