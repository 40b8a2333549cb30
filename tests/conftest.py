import gc

# With SciPy, pandas and every test loaded, the default spends a sixth of the run collecting.
gc.set_threshold(50_000, 20, 20)
