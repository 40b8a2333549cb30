"""One module for each part of SciPy. A line may use that module's names, and the arguments of
`tests.library.numpy.table`.

- `ROWS` maps the names of registered functions, as `special.softmax special.log_softmax`, to lines.
  Those become graph ops, and their gradients are checked too.
- `VALUES` holds more lines, which need only do what SciPy does: errors, and what is handed over.
"""
