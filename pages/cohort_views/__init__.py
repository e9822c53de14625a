"""The tabs of the Cohort page."""
