"""How the time of a first call grows with the number of places that call one helper."""

import os
import resource
import runpy
import tempfile
from pathlib import Path

import numpy as np

import dy2st

HELPER = """
import numpy as np

def turned(v, rate):
    angle = np.sqrt(v @ v + 1) * rate
    axis = v / np.sqrt(v @ v + 1)
    skew = np.array([[0, -axis[2], axis[1]], [axis[2], 0, -axis[0]], [-axis[1], axis[0], 0]])
    if angle < 1e-6:
        return v + rate
    turn = np.eye(3) + np.sin(angle) * skew + (1 - np.cos(angle)) * skew @ skew
    return np.tanh(turn @ v[::-1]) + rate
"""


def processor_time():
    """Ours and the C compiler's."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def first_call(calls, transform, folder):
    lines = "".join(f"    x = turned(x, {1 / (k + 1)})\n" for k in range(calls))
    path = Path(folder, f"{transform.__name__}{calls}.py")
    path.write_text(f"{HELPER}\ndef f(x):\n{lines}    return x.sum()\n")
    static = transform(runpy.run_path(str(path))["f"])
    start = processor_time()
    static(np.ones(3))
    return processor_time() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DY2ST_CACHE_DIR"] = folder
        first_call(1, dy2st.grad, folder)  # compiles the runtime
        for transform in (dy2st.to_static, dy2st.grad):
            few, many = (first_call(calls, transform, folder) for calls in (4, 64))
            times = f"4 calls {few:.2f} s, 64 calls {many:.2f} s: {many / few:.1f} times"
            print(f"{transform.__name__:10} {times}")


if __name__ == "__main__":
    main()
