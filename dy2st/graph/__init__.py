"""The static graph: typed SSA in nested blocks. It knows nothing of Python source or tracing."""
