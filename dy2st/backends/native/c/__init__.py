"""Writes a scheduled graph as C."""
