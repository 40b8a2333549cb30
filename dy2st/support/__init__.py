"""Plumbing that knows nothing of graphs or tracing."""
