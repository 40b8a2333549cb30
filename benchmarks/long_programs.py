"""How the time to convert and compile grows with the length of a function."""

import os
import runpy
import tempfile
import time
from pathlib import Path

import numpy as np

import dy2st


def long_body(size):
    steps = (f" x = np.sin(x) + {k}.5\n if x[0] > {k}:\n  x = x * 0.5\n" for k in range(size // 3))
    return f"def f(x):\n{''.join(steps)} return x"


def array_body(size):
    steps = (f" x = x - x.mean() / {k + 1}\n x[1:] += np.sin(x[:-1])\n" for k in range(size // 2))
    return f"def f(x):\n x = np.tile(x, 30)\n{''.join(steps)} return x"


def elif_chain(size):
    arms = (f" {'el' * bool(k)}if x[0] < {k}:\n  x = x * {k}\n" for k in range(size))
    return f"def f(x):\n{''.join(arms)} return x"


def early_returns(size):
    exits = (f" if x[0] > {k}:\n  return x + {k}\n x = x * 0.5\n" for k in range(size))
    return f"def f(x):\n{''.join(exits)} return x"


def nested_loops(size):
    loops = (f"{' ' * k}for _ in range(int(x[1])):\n" for k in range(1, size + 1))
    return f"def f(x):\n{''.join(loops)}{' ' * (size + 1)}x = x * [0.5, 1]\n return x"


def first_call(source, backend, folder):
    path = Path(folder, f"program{abs(hash((source, backend)))}.py")
    path.write_text(f"import numpy as np\n{source}\n")
    static = dy2st.to_static(runpy.run_path(str(path))["f"], backend=backend)
    start = time.perf_counter()
    static(np.ones(2))
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["DY2ST_CACHE_DIR"] = folder
        first_call("def f(x): return x + 1", "native", folder)  # compiles the runtime
        for write, size in (
            (long_body, 2000),
            (array_body, 2000),
            (elif_chain, 200),
            (early_returns, 100),
            (nested_loops, 8),
        ):
            for backend in ("numpy", "native"):
                half, whole = (first_call(write(n), backend, folder) for n in (size // 2, size))
                growth = f"{whole / half:.1f} times that of half the size"
                print(
                    f"{write.__name__:14} {size:5} {backend:7} {whole:6.2f} s, {growth}", flush=True
                )


if __name__ == "__main__":
    main()
