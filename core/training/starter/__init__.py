"""The recipe for the shipped starter models."""
