"""Scores computed from gene expression."""
