"""Hierarchical MCMC for the initial state of a Navier-Stokes flow: Simandoux, Kantas and Crisan."""
