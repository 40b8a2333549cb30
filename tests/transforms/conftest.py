from tests.autodiff.conftest import backend, numpy_back_end

__all__ = ["backend", "numpy_back_end"]
