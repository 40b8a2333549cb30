"""Compiles C, keeps what it has compiled, and loads it."""
