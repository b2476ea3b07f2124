"""Consistency of MAP estimators and 4D-Var: Voss, with Dashti, Law and Stuart.

The slides give no settings. G is the forward model, x† the true state, E the prior's Cameron-Martin space,
and I the Onsager-Machlup functional, which the MAP estimator minimises.
"""
