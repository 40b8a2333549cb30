"""The loop IR: nests of loops over arrays as data, and the transformations that make them quick."""
