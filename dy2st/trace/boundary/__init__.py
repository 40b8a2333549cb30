"""What crosses between the graph and plain Python: inputs, writes, calls, errors and signals."""
