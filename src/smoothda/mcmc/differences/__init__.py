"""The sampler for a `DifferencePrior`."""
