"""Confidence intervals, and the ledger of claims with their verdicts."""
