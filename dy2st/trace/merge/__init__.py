"""Select-input, and the forms in which values cross the border of a block."""
