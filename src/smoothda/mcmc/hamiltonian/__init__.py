"""The sampler for a connected posterior that is far from Gaussian, and its warm-up."""
