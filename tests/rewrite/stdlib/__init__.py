"""Rewrites the standard library and its syntax tests, and runs those tests on the result."""
