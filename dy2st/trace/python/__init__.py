"""Python's syntax and data model, on trace-time values."""
