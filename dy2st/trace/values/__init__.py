"""Trace-time values, and what is known of them."""
