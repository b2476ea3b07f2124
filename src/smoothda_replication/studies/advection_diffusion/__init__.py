"""Misspecified smoothness in an advection-diffusion SPDE: Simandoux, Kantas and Crisan."""
