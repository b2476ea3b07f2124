"""Each likelihood as a residual r, with |r|² = -2 log L + constant, so that all algorithms share one form."""
