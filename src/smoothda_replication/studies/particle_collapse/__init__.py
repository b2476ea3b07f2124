"""Particle filter collapse and a generalized observation covariance: Robinson, Grooms and Kleiber."""
