"""Builds an exported function with a C program that calls it on given data."""

import subprocess

import numpy as np

import dy2st
from dy2st.backends.native.scalars import c_type
from dy2st.support.trees import leaves_of

STRICT = ["-std=c11", "-Wall", "-Werror"]
SANITIZED = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def build(function, args, results, folder, compiler="cc", flags=SANITIZED):
    """Gives a function from arguments to the return code and the results."""
    dy2st.export.to_c(function, folder / "model", *args)
    inputs, outputs = ([np.asarray(leaf) for leaf in leaves_of(tree)] for tree in (args, results))
    arrays = [*inputs, *outputs]
    names = [f"v{k}" + "[0]" * (k < len(inputs) and not it.ndim) for k, it in enumerate(arrays)]
    lines = [
        *(f"static {c_type(it.dtype)} v{k}[{it.size}];" for k, it in enumerate(arrays)),
        *(f"if (!fread(v{k}, sizeof v{k}, 1, stdin)) return 99;" for k in range(len(inputs))),
        f"int code = model({', '.join(names)});",
        *(f"fwrite(v{k}, sizeof v{k}, 1, stdout);" for k in range(len(inputs), len(arrays))),
    ]
    body = "\n".join(lines)
    main = f'#include <stdio.h>\n#include "model.h"\nint main(void) {{\n{body}\nreturn code;\n}}\n'
    (folder / "main.c").write_text(main)
    command = [compiler, *STRICT, *flags, "main.c", "model.c", "-lm", "-o", "main"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr[:3000]

    def run(*args):
        data = b"".join(np.asarray(leaf).tobytes() for leaf in leaves_of(args))
        done = subprocess.run([folder / "main"], input=data, capture_output=True)
        assert not done.stderr, done.stderr.decode()[:3000]
        ends = np.cumsum([it.nbytes for it in outputs])
        parts = (done.stdout[end - it.nbytes : end] for it, end in zip(outputs, ends))
        found = [
            np.frombuffer(part, it.dtype).reshape(it.shape) for part, it in zip(parts, outputs)
        ]
        return done.returncode, found

    return run
