"""Runs rewritten code on symbolic values, and records what it does as a graph."""
