"""`to_onnx`. Importing `arithmetic` and `arrays` fills the table of expansions."""

from dy2st.export.onnx import arithmetic, arrays
from dy2st.export.onnx.writer import export, save

__all__ = ["arithmetic", "arrays", "export", "save"]
