"""The tabs of the Train page."""
