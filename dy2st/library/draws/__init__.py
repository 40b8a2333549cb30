"""Random draws. They come from the real generator at run time, so they are those of plain Python.

A draw's location and scale are applied in the graph, and picking and shuffling draw only positions.
So gradients pass through both.
"""

from dy2st.library.draws import distributions, numpy_picks, python_random

__all__ = ["distributions", "numpy_picks", "python_random"]
