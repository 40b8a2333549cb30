"""Dates, durations and records. The graph holds them as arrays of plain numbers."""
