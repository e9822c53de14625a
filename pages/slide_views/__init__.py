"""The panel beside the viewer."""
