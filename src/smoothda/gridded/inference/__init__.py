"""The posterior mode and the MCMC surrogate."""
