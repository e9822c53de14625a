"""Figures and exported files."""
