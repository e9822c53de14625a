"""Kaplan-Meier, log-rank, cut-points, Cox models and patient risk."""
