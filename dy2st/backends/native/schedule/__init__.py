"""Decides what gets memory, which loops run as one, and which are shared between threads."""
