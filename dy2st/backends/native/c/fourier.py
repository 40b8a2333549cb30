"""Fourier transforms, by the loops of NumPy's own gufuncs."""

from __future__ import annotations

import numpy as np
from numpy.fft import _pocketfft_umath  # type: ignore[attr-defined]

from dy2st.backends.native.c.code import product
from dy2st.backends.native.c.elements import address
from dy2st.backends.native.c.products import strided
from dy2st.backends.native.c.writer import Writer
from dy2st.backends.native.scalars import c_type
from dy2st.graph.ir import Node


def fourier(writer: Writer, node: Node) -> None:
    code, (x, size), y, kind = writer.code, node.inputs, node.output, node.attrs["kind"]
    count, real = code.name(size), np.finfo(x.dtype).dtype
    found = code.variable("int64_t", f"{count} / 2 + 1" if kind == "rfft" else count)
    writer.make_room(y, [*code.place(x).sizes[:-1], found])

    def loop(name: str) -> str:
        types = f"{x.dtype.char}{real.char}->{y.dtype.char}"
        return "&" + writer.numpy_loop(getattr(_pocketfft_umath, name), types)

    is_real = kind == "rfft"
    chosen = (
        f"{count} % 2 ? {loop('rfft_n_odd')} : {loop('rfft_n_even')}" if is_real else loop(kind)
    )
    # The loop follows one stride from row to row, and the last of the others is ours to follow.
    (first, strides), (*batch, given) = strided(writer, x), code.sizes(x)
    *outer, rows = batch or ["1"]
    *skips, skip, step = strides if batch else ["0", *strides]
    sizes, (read, written) = f"{rows}, {given}, {found.name}", (x.dtype.itemsize, y.dtype.itemsize)
    steps = f"{skip} * {read}, 0, {found.name} * {written}, {step} * {read}, {written}"
    code.count_work(y)
    with code.loops(outer) as index:
        source = " + ".join([first, *map(product, zip(index, skips))])
        target = f"&{address(code, y, (*index, *['0'] * (y.rank - len(index))))}"
        pointers = f"(char *)({source}), (char *)({c_type(real)}[]){{1}}, (char *){target}"
        code.line(
            f"if ({rows}) ctx->factorise(ctx, {chosen}, (char *[]){{{pointers}}}, "
            f"(intptr_t[]){{{sizes}}}, (intptr_t[]){{{steps}}});"
        )
