"""Random programs, compared with plain Python. `python -m tests.fuzz --help` starts a long run."""
