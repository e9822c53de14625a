"""Patients, their slides, and the worklist of a folder."""
