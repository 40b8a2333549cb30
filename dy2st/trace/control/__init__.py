"""Branches, exceptions and loops, as blocks of the graph."""
