"""The parts of select-input: the forms in which values cross the border of a block."""
