"""Python's operators, built-ins and standard library, on trace-time values."""
