"""The parts of the worklist and of a case."""
