"""Image and risk models entering and leaving a workspace."""
