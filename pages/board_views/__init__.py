"""The parts of the Board page."""
