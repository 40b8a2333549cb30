"""One line of NumPy for each behaviour. The last expression of a line is its result.

`x` and `y` are vectors of one length, `A` and `B` square matrices of that size (`A` has a large
diagonal), `M` has that many columns, and `T` is a stack of such. `i` holds indices into `x`. `s` is
a Python float and `k` a Python int.
"""

UNARY = """
    absolute arccos arcsin arcsinh arctan arctanh cbrt ceil conjugate cos cosh deg2rad degrees exp
    exp2 expm1 fabs floor isfinite isinf isnan log log10 log1p log2 logical_not modf negative
    positive rad2deg radians reciprocal rint sign signbit sin sinh sqrt square tan tanh trunc
"""
BINARY = """
    add arctan2 copysign divide divmod equal float_power floor_divide fmax fmin fmod greater
    greater_equal heaviside hypot less less_equal logaddexp logaddexp2 logical_and logical_or
    logical_xor maximum minimum multiply not_equal power remainder subtract
"""
BITWISE = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
SCALAR_TYPES = """
    bool int8 int16 int32 int64 uint8 uint16 uint32 uint64
    float16 float32 float64 complex64 complex128
"""

SECTIONS = {
    "Ufuncs": [
        *(f"np.{name}(x)" for name in UNARY.split()),
        *(f"np.{name}(x, y)" for name in BINARY.split()),
        *(f"np.{name}(i, i[::-1]), np.{name}(x > y, k)" for name in BITWISE.split()),
        """
        np.arccosh(x + 1)
        np.add(s, 1, out=...)
        np.invert(i), ~(x > y)
        np.add.reduce(M), np.maximum.reduce(M, axis=1), np.subtract.reduce(x)
        np.logaddexp.reduce(M, 1), np.logical_and.reduce(M), np.bitwise_and.reduce(i)
        np.maximum.accumulate(x), np.subtract.accumulate(M, axis=1)
        np.subtract.outer(x, y), np.multiply.outer(M, s)
        np.add.at(x, i, y); x
        np.multiply.at(x, i, y); np.maximum.at(M, (0, i), k); np.negative.at(y, i); x, M, y
        np.multiply(x, y, out=x) is x, np.add(x, s, y)
        np.divide(x, y, out=np.zeros(x.shape), where=y > x)
        np.add(x, y, dtype=np.complex128), np.add(x, s, out=y, casting="unsafe")
        x + k, x * s, k - x, x * 300, x ** 3, x ** 0.5, 2 ** x, x * 1j
        x < -1, x == 300, x > k, i.astype(np.uint64) > -i, -i <= i.astype(np.uint64)
        M + x, M[:, :1] * x, T - M
        x += y; M *= x; x, M
        x += s; x
        """,
    ],
    "Element-wise functions": [
        """
        np.where(x > y, x, y), np.where(M > x, s, k), np.where(x, y, 0)
        np.where(M > x)
        np.select([x > y, x < s], [x, y * y], k)
        np.clip(x, 0.3, 0.6), np.clip(x, y, None), np.clip(x, -5, 300), np.clip(s, 0, 1)
        x.clip(max=y), M.clip(y, 1)
        np.round(x, 1), np.around(x * 100, -1), x.round()
        np.real(x * 1j + y), np.imag(x * 1j + y), np.real(s)
        x.real, x.imag, (x * 1j).imag, x.conj(), x.conjugate()
        z = x * 1j; z = np.array(z); z.imag = s; z.real = y; z
        np.angle(x + 1j * y), np.angle(x, deg=True)
        np.sinc(x), np.fix(x * 9 - 4)
        np.choose(i % 2, [x, s])
        (i % 2).choose([x, y]), np.choose(i, [x, y], mode="clip"), i.choose([x, y], mode="wrap")
        np.nan_to_num(np.log(x - y)), np.nan_to_num(x / 0, nan=1, posinf=2)
        np.isposinf(x / 0), np.isneginf(-1 * x / 0)
        np.polyval(y, x), np.polyval([1, k, 3], M), np.polyder(x)
        np.isclose(x, y, atol=0.3), np.isclose(s, 1), np.isclose(x / 0, y / 0, equal_nan=True)
        np.allclose(x, y), np.allclose(x, x + 1e-9)
        np.array_equal(x, x), np.array_equal(x, y[1:]), np.array_equal(M, x)
        """
    ],
    "Making and converting": [
        """
        np.zeros(x.shape), np.zeros((k, 2), x.dtype), np.ones(k, int), np.empty((0, k))
        np.zeros(-k)
        np.ndarray((k, 0), dtype=np.float32), np.empty_like(M[:0])
        np.full((k, 2), s), np.full(M.shape, x), np.full(k, s, np.int32)
        np.zeros_like(M), np.ones_like(x, float), np.full_like(x, s), np.ones_like(M, shape=k)
        np.array([x, y]), np.array([[s, k], [1, 2]]), np.array(x, ndmin=3), np.array([s], int)
        np.array([k * 100], np.int8)
        np.asarray(x) is x, np.asarray([s]), np.asanyarray(x, float), np.asarray(range(k))
        np.ascontiguousarray(M.T), np.asfortranarray(M), np.asarray_chkfinite(x)
        np.copy(M), x.copy()
        x.astype(np.float32), np.astype(x, complex), M.astype(M.dtype, copy=False) is M
        np.fromiter((v * v for v in x), x.dtype)
        np.copyto(M, x); np.copyto(x, y, where=x > y); M, x
        np.copyto(x, s); x
        M.fill(s); M
        x.item(0), M.item(-1), M.item(0, 0), x.sum().item()
        x.tolist(), M.tolist()
        x.dtype, x.itemsize, M.nbytes, np.result_type(x, s, np.int8)
        np.common_type(x, i), np.array(x, subok=True), x.astype(complex, casting="safe")
        np.isscalar(s), np.isscalar(x), np.iscomplexobj(x), np.isrealobj(x)
        """,
        *(f"np.{name}(x.real), np.{name}(s), np.{name}(k)" for name in SCALAR_TYPES.split()),
    ],
    "Ranges and grids": [
        """
        np.arange(k), np.arange(s, 2, 0.15), np.arange(1, 3 * k, 2), np.arange(k, 0, -1, x.dtype)
         np.arange(start=k, stop=5.5), np.arange(s, 6, 1.5, dtype=int)
        np.linspace(0, s, k), np.linspace(x, y, 3), np.linspace(k, 9, 4, dtype=int)
        np.linspace(x, y, 3, axis=1)
        np.linspace(s, 1, len(x), endpoint=False), np.linspace(s, 1, 3, retstep=True)
        np.logspace(0, s, k), np.logspace(x, y, 3, base=2)
        np.geomspace(s, 9, k + 2), np.geomspace(-x, -y, 3)
        np.mgrid[0:k, 1:4], np.mgrid[0:s:3j, :k], np.mgrid[:k], np.mgrid[:k, : k**k]
        np.ogrid[0:k, 0:s:4j]
        np.meshgrid(x, M), np.meshgrid(x, y, i, indexing="ij", sparse=True)
        A[np.ix_(i, i)]
        np.indices((k, 3))
        np.fromfunction(lambda a, b: a * s + b, (k, len(x)), dtype=int)
        np.eye(k), np.eye(len(x), 3, k - 1, x.dtype), np.identity(k)
        np.tri(k, 4, 1)
        np.triu(M), np.tril(T, -1), np.triu(x, k)
        np.triu_indices(len(x), 1), np.tril_indices(k, m=3), np.diag_indices(k)
        np.diag(x), np.diag(M, 1), np.diag(x, -k), np.diagflat(M)
        np.fill_diagonal(M, s); np.fill_diagonal(A, x); M, A
        np.vander(x), np.vander(x, k, increasing=True)
        """
    ],
    "Shapes and views": [
        """
        M.shape, M.ndim, M.size, np.shape(x), np.ndim(s), np.size(M), np.size(M, 1)
        M.T, np.transpose(T, (1, 0, 2)), T.transpose(2, 0, 1), x.transpose()
        np.swapaxes(T, 0, -1), M.swapaxes(0, 1), np.moveaxis(T, 0, -1)
        np.rollaxis(T, 2), np.unstack(np.stack([x, y]))
        T.mT, np.matrix_transpose(M), np.linalg.matrix_transpose(M)
        np.flip(M), np.flip(x, 0), np.flipud(M), np.fliplr(M)
        np.rot90(M), np.rot90(M, 2), np.rot90(T, -1), np.rot90(T, 1, (1, 2))
        M.reshape(-1), np.reshape(T, (2, -1)), x.reshape(1, -1, 1), M.reshape(-1, order="F")
        T.reshape(k, -1), T.reshape(k - 3, k), T.reshape(np.int64(k), M.size)
        M.reshape(7)
        M.reshape(-1)[::2] = 0; x.reshape(-1, 1)[...] = 1; M, x
        M.ravel(), np.ravel(M.T), M.flatten(), M.flatten("F")
        M.ravel()[:1] = 0; M.flatten()[:] = 1; M
        z = M.copy(); w = z; z.shape = -1; w
        M.flat[0], M.T.flat[1::2], M.flat[i], np.array(M.flat)
        A.flat[:: len(A) + 1] = x; M.T.flat[0] = k; A, M
        [v * s for v in M.T.flat]
        [M[j] * j[0] for j in np.ndindex(M.shape)], [v * j[1] for j, v in np.ndenumerate(M.T)]
        np.apply_along_axis(np.sum, 0, M), np.apply_along_axis(lambda v: np.outer(v, x), 1, T)
        M.view()[0] = 0; np.int64(i)[...] = 1; M, i
        np.squeeze(M[:1], 0), M[None].squeeze(), np.squeeze(x)
        np.expand_dims(x, 0), np.expand_dims(M, (0, -1))
        np.atleast_1d(s), np.atleast_2d(x, M), np.atleast_3d(x), np.atleast_3d(M)
        np.broadcast_to(y, M.shape), np.broadcast_to(s, k)
        np.broadcast_to(x, M.shape)[...] = 0; x
        np.broadcast_arrays(M, y, s), np.broadcast_shapes(M.shape, y.shape)
        np.lib.stride_tricks.sliding_window_view(x, k)
        np.lib.stride_tricks.sliding_window_view(M, (2, 2))
        np.diagonal(M), T.diagonal(k - 1, 2, 1)
        M[np.s_[1:, ::k]]
        """
    ],
    "Indexing": [
        """
        x.compress(i > 0)
        x[0], x[-1], x[k], M[1], M[:, k], T[..., 0], x[None], x[...], x[()]
        x[1:], x[:-k], x[::-1], x[k::-k], M[1:, ::2], x[-9:9]
        x[i], M[:, i], A[i, i], T[:, 0, i], T[0, :, i], x[[0, -1]], A[i[:, None], i], x[[]]
        x[i + 9]
        x[x > y], M[M > x], M[:, x > y], T[T[..., 0] > s], x[True]
        x[i] = y; M[:, i] = s; A[i, i] += x; x, M, A
        T[1, ::-1][:, i] = s; T[:, 1:, i] += y; A[::2].T[i] = k; T[::-1, :, None][[0], 1] = x; T, A
        x[x > y] = 0; M[M > x] *= k; T[:, :, x > y] = 1; x, M, T
        x[0] = s; x[1:] = y[:-1]; M[0] = y; M[:, 0] = k; x, M
        x[1:] = x[:-1]; M[::-1] += M; x, M
        x[0] = np.int64(150 * k); x
        row = M[np.array(0)]; row[...] = 0; M
        np.take(x, i), np.take(M, k, axis=1), M.take(i + 9, 1, mode="wrap"), x.take(-i, mode="clip")
        np.take_along_axis(M, i[None], 1), np.take_along_axis(M, np.argsort(M, 0, stable=True), 0)
        np.put_along_axis(A, i[:, None], s, 1); A
        np.put(M, i, y); A.put([0, -1], s); M, A
        np.nonzero(M > x), x.nonzero(), np.flatnonzero(M > x), np.argwhere(M > x)
        np.compress(x > y, M, 1), np.extract(M > x, M)
        np.unravel_index(i, M.shape), np.unravel_index(k, (2, 2))
        np.ravel_multi_index((i, i), A.shape)
        """
    ],
    "Joining, splitting and padding": [
        """
        np.concatenate([x, y, [s]]), np.concatenate((M, A)), np.concatenate([M, x], axis=None)
        np.concatenate([M, A], 1)
        np.concatenate([x[:j] for j in range(k + 1)]), np.vstack([x * j for j in range(k)])
        np.stack([x, y]), np.stack((A, B), -1)
        np.vstack([M, x]), np.hstack([x, s]), np.hstack((A, B)), np.dstack([A, B])
        np.column_stack([x, A])
        np.block([[A, B], [M, M]]), np.block([x, s])
        np.r_[x, s, 0:k], np.c_[A, x]
        np.append(x, s), np.append(M, [x], 0)
        np.insert(x, k, s), np.insert(M, 0, x, 0), np.insert(A, -1, x, 1)
        np.delete(x, k), np.delete(M, i, 1), np.delete(x, slice(1, 3))
        np.delete(x, slice(9, k)), np.delete(M, slice(-k, 9), 1), np.delete(x, slice(0, 9, k))
        np.split(x, 2), np.split(M, [1, k], 1), np.array_split(x, 3)
        np.hsplit(M, 2), np.vsplit(A, [1]), np.dsplit(T, 2)
        np.tile(x, k), np.tile(M, (2, 1, k)), np.resize(x, (k, 3))
        np.repeat(x, k), np.repeat(M, i, 1), M.repeat(2, 0)
        np.roll(x, k), np.roll(M, -1), np.roll(M, (1, -7), (0, 1)), np.roll(M, 1, axis=(0, 0))
        np.roll(T, (k, -1, 2, k), (0, 2, 1, 0)), np.hstack([s * j for j in range(k)])
        np.concatenate([M * j for j in range(k)], None), np.concatenate([M * j for j in range(k)])
        np.pad(x, k), np.pad(M, ((1, 0), (0, k)), constant_values=((1, 2), (3, 4)))
        np.pad(M, 1, "edge"), np.pad(M, (5, k), "wrap")
        np.pad(M, (k, 7), "reflect"), np.pad(x, (6, 1), mode="symmetric")
        """
    ],
    "Reductions": [
        *(
            f"np.{name}(x), M.{name}(0), T.{name}(axis=(0, 2), keepdims=True)"
            for name in "sum prod max min any all mean var std".split()
        ),
        *(
            f"np.{name}(x), np.{name}(np.where(M > M.min(initial=1), M, np.nan), axis=1)"
            for name in "nansum nanprod nancumsum nanmax nanmin nanmean nanvar nanstd".split()
        ),
        """
        np.float_power.reduce(x), np.power.accumulate(x), np.logaddexp.reduce(M, axis=None)
        np.amax(M, 1), np.amin(x, initial=k), np.ptp(M, 0)
        np.sum(M, where=M > x, dtype=complex), np.max(M, 0, where=M > x, initial=0)
        np.sum(x, axis=0), np.sum([x, y], 0), np.prod(M.shape)
        np.sum(M, 2)
        np.sum(A, 0, out=B[0]); B
        np.mean(M, 1, where=x > y), np.var(M, ddof=1), np.std(x, ddof=k)
        np.argmax(x), np.argmin(M, 0), M.argmax(keepdims=True), T.argmin(-1)
        np.count_nonzero(x), np.count_nonzero(M > x, axis=0)
        np.cumsum(x), M.cumsum(0), np.cumsum(M, dtype=complex)
        np.cumprod(x), M.cumprod(1), np.nancumprod(x), np.cumulative_sum(M, axis=0)
        np.trace(M), T.trace(1, 1, 2)
        """,
    ],
    "Statistics": [
        """
        np.average(x, weights=y), np.average(M, 1, x), np.average(M, 0)
        np.cov(M), np.cov(x, y, bias=True), np.cov(x)
        np.cov(np.stack([x, y, x * y]), rowvar=False, ddof=0)
        np.corrcoef(x, y), np.corrcoef(M)
        np.median(x), np.median(M, 0, keepdims=True)
        np.quantile(x, s), np.quantile(M, [0, 0.3, 1], axis=0)
        np.percentile(M, 25), np.percentile(M, (10, 50), 1)
        np.bincount(i), np.bincount(i, x, minlength=9)
        np.histogram(M, 3, weights=M), np.histogram(M, k), np.histogram(x, 4, (0.2, 3))
        np.histogram(M, [0, 0.5, 1, 3], density=True)
        """
    ],
    "Sorting and searching": [
        """
        np.sort(x), np.sort(M, 0), np.sort(M, axis=None), np.sort(x, kind="heapsort")
        M.sort(); x[::-1].sort(); M, x
        np.argsort(x), M.argsort(0, kind="stable")
        np.searchsorted(np.cumsum(i), y), np.arange(k).searchsorted(s, "right")
        np.searchsorted(np.sort(x), y)
        np.digitize(x, [0.2, 0.5, 2]), np.digitize(M, [3, 1, 0.5], right=True)
        np.unique(M), np.unique(i, return_counts=True), np.unique(M, True, True)
        np.isin(M, x), np.isin(k, i, invert=True)
        """
    ],
    "Sampled functions": [
        """
        np.diff(x), np.diff(M, 2, axis=0), np.diff(M, prepend=0, append=M)
        np.ediff1d(M), np.unwrap(x * 9), np.unwrap(M * 9, 1.5, 0, period=2)
        np.polyfit(np.arange(len(x)) + x, y, k), np.polyfit(i + s, M.T, 1)
        np.gradient(x), np.gradient(M, s), np.gradient(M, np.arange(len(x)) ** 2, axis=1)
        np.trapezoid(x), np.trapezoid(M, y), np.trapezoid(M, dx=s, axis=0)
        np.interp(M, np.linspace(0.2, 2, len(y)), y), np.interp(s, [0, 1], [k, 0], right=9)
        np.convolve(x, y), np.convolve(x, M.ravel(), "same"), np.convolve(x, [1, k], "valid")
        np.correlate(x, y), np.correlate(x, M.ravel(), "same"), np.correlate(x, y[1:], "full")
        """
    ],
    "Products": [
        """
        np.matmul(M, A), x @ A[0], M @ x, x @ A, T @ A, T @ x, np.linalg.matmul(T.mT, T[:1])
        M @ M
        np.dot(M, x), x.dot(y), np.dot(T, T.mT), np.dot(s, x)
        np.inner(M, A), np.vdot(A, B), np.outer(x, M)
        np.vecdot(M, x), np.linalg.vecdot(A, B, axis=0)
        np.tensordot(T, M), np.tensordot(T, A, axes=(2, 0)), np.tensordot(x, y, 0)
        np.kron(M, A), np.kron(x, M)
        np.cross(np.stack([x, y, x * y], -1), [1, s, 3]), np.linalg.cross([s, 1, 0], [0, k, s])
        np.einsum("ij,jk->ik", M, A), np.einsum("i,i", x, y), np.einsum("ii", A)
        np.einsum("bij,bkj->bki", T, T), np.einsum("i,ij,j->", x, A, y), np.einsum("i,j", x, y)
        np.einsum("...j,j", T, y), np.einsum("ji", M), np.einsum("ij,ij->j", M, M)
        np.einsum(M, [0, 1], A, [1, 2], [2, 0]), np.einsum(T, [..., 30], y, [30])
        np.einsum(M, (27, 1)), np.einsum("i,i", x, y, dtype=complex), np.matmul(M, A, dtype=complex)
        np.einsum("ii->i", A)[...] = 0; A
        np.einsum("ij,jk,k", M, A, y, optimize=np.einsum_path("ij,jk,k", M, A, y)[0])
        """
    ],
    "Linear algebra": [
        """
        np.linalg.solve(A, x), np.linalg.solve(np.stack([A, A + B]), B)
        np.linalg.solve(A * 0, x)
        np.linalg.inv(A)
        np.linalg.det(A), np.linalg.det(np.stack([A, B])), np.linalg.slogdet(A)
        np.linalg.cholesky(A), np.linalg.cholesky(A, upper=True)
        np.linalg.cholesky(A * 0)
        w, v = np.linalg.eigh(A); w, v * v.conj()
        np.linalg.eigvalsh(A), np.linalg.eigvalsh(A, "U")
        w, v = np.linalg.eigh(A, "U"); w, v * v.conj()
        w, v = np.linalg.eig(A); w, v * v
        w, v = np.linalg.eig(B - B.T + np.diag(x)); w, v * v
        np.linalg.eigvals(B)
        np.linalg.eigvals(A + A.T), np.linalg.eigvals(np.array([[0, s], [-s, 0]]))
        np.linalg.pinv(M, 0.3), np.linalg.pinv(M, 1e-5), np.linalg.lstsq(M.T, x, 0.3)
        np.linalg.qr(M), np.linalg.qr(T.mT), np.linalg.qr(A, "complete"), np.linalg.qr(M, "r")
        u, w, vh = np.linalg.svd(M, full_matrices=False); abs(u), w, abs(vh), u @ vh
        u, w, vh = np.linalg.svd(M.T); u.shape, u[:, : len(w)] @ vh
        np.linalg.svdvals(T), np.linalg.svd(M, compute_uv=False)
        np.linalg.pinv(M), np.linalg.cond(A)
        np.linalg.trace(T), np.linalg.diagonal(T), np.linalg.outer(x, y), np.linalg.tensordot(A, B)
        np.linalg.vector_norm(M, ord=1), np.linalg.matrix_norm(T)
        np.linalg.lstsq(M.T, x), np.linalg.lstsq(M, M, rcond=None)[0]
        np.linalg.matrix_power(A, 5), np.linalg.matrix_power(A, 0), np.linalg.matrix_power(A, -k)
        np.linalg.multi_dot([M, A, B, x]), np.linalg.multi_dot([x, A, M.T, M])
        np.linalg.norm(x), np.linalg.norm(T), np.linalg.norm(M, axis=1, keepdims=True)
        np.linalg.norm(x, 1), np.linalg.norm(x, np.inf), np.linalg.norm(x, 3), np.linalg.norm(x, 0)
        np.linalg.norm(M, "fro"), np.linalg.norm(M, 1), np.linalg.norm(T, -np.inf, (2, 1))
        np.linalg.norm(M, 2), np.linalg.norm(M, "nuc")
        """
    ],
    "Fourier transforms": [
        *(
            f"np.fft.{name}(x), np.fft.{name}(M, 5, 0, 'ortho'), np.fft.{name}(x, k, 0, 'forward')"
            for name in ("fft", "ifft", "rfft", "irfft")
        ),
        *(f"np.fft.{name}2(T), np.fft.{name}n(M)" for name in ("fft", "ifft", "rfft", "irfft")),
        """
        np.fft.fftfreq(len(x), s), np.fft.rfftfreq(k + 3, s)
        np.fft.fftshift(M), np.fft.ifftshift(M, 0)
        """,
    ],
}

CALLED_BACK = """
    M.copy().ravel("K"), np.gcd(i, k), np.frexp(x), np.nextafter(x, y)
    np.partition(x, k), np.setdiff1d(x, y), np.nanmedian(x), np.lexsort((x, y))
    x.partition(1); np.putmask(M, M > x, 0); x, M
    np.cumsum(x, out=np.zeros(x.shape, complex)), np.pad(x, 1, "mean")
    np.percentile(x, 40, method="nearest"), np.unique(M, axis=0)
    np.add.reduceat(x, [0, 2])
    np.polyfit(np.arange(len(x)), y, k, full=True)[:3]
    np.roots([1, 0, s]), np.power.reduce(i)
    np.trim_zeros(x), M.copy().view(np.uint8), np.array2string(x)
    np.polynomial.legendre.leggauss(3), np.hanning(k), np.linalg.matrix_rank(M)
"""

# These are called back too, until a gradient needs their twins.
TWINNED = """
    np.apply_over_axes(np.sum, T, [0, 2]), np.cumulative_prod(x)
    np.cumulative_sum(M, axis=1, include_initial=True), np.frexp(x)
    np.ldexp(x, i), np.nextafter(x, y), np.histogram2d(x, y, 2, weights=y)
    np.histogramdd(M.T, 2, weights=x), np.histogram_bin_edges(x, 3), np.i0(x), np.kaiser(5, s)
    np.intersect1d(x, x[:2]), np.union1d(x, y), np.setdiff1d(x, y), np.setxor1d(x, y)
    np.matvec(M, x), np.vecmat(x, A), np.nanmedian(x), np.nanmedian(M, axis=1)
    np.nanpercentile(x, 30), np.nanquantile(M, [0.3, 0.6], axis=1), np.partition(x, k)
    x.partition(1); x
    np.piecewise(x, [x < 0.5, x >= 0.5], [np.sin, lambda t: t * t])
    np.place(x, x > 0.5, y); x
    np.putmask(x, x > 0.5, y); x
    np.poly(x), np.poly(A), np.polyadd(x, y[:2]), np.polysub(x, y[:2]), np.polymul(x, y)
    np.polydiv(x, y[:2]), np.polyint(x), np.polyint(x, 2, k=[s, 1]), np.polyder(x, 2)
    np.polyfit(x, y, 1, w=y), np.polyfit(x, y, 1, cov=True), np.polyfit(x, y, 1, full=True)[:2]
    np.real_if_close(x + 0j), np.roots(x), np.sort_complex(x + 1j * y), np.trim_zeros(x)
    np.unique_values(x), np.unique_counts(x), np.unique_inverse(x), np.unique_all(x)
    np.linalg.tensorinv(A.reshape(2, 2, 4)), np.linalg.tensorsolve(A.reshape(4, 2, 2), x)
    np.linalg.svd(A + A.T, hermitian=True)[1], np.linalg.pinv(A + A.T, hermitian=True)
    np.linalg.pinv(M, rtol=1e-9), np.linalg.cond(A, 1), np.linalg.cond(A, "fro")
    np.linalg.vector_norm(T, axis=(0, 2), keepdims=True)
    np.linalg.cross(M[:, :3], M[:, 1:], axis=0), np.linalg.trace(A, dtype=float)
    np.linalg.multi_dot([A, B], out=np.zeros((4, 4))), np.fft.hfft(x), np.fft.ihfft(x)
    np.emath.sqrt(x - 0.5), np.emath.log(x - 0.5), np.emath.log2(x), np.emath.log10(x)
    np.emath.logn(s + 2, x), np.emath.power(x, s), np.emath.arccos(x), np.emath.arcsin(x)
    np.emath.arctanh(x), np.add.reduceat(x, [0, 2]), np.maximum.reduceat(M, [0, 3, 1], axis=1)
    np.pad(x, 1, "mean"), np.pad(x, 1, "maximum"), np.pad(x, 1, "median")
    np.pad(x, 2, "reflect", reflect_type="odd"), np.gradient(x, edge_order=2)
    np.gradient(M, y, axis=1, edge_order=2), np.cov(M, aweights=x), np.cov(M, fweights=i + 1)
    np.average(M, 1, x, returned=True), np.average(T, (1, 2), M), np.cross(M, M[::-1], axis=0)
    np.pad(M, (1, 2), "linear_ramp"), np.pad(x, 2, "linear_ramp", end_values=s)
    np.interp(x, y, x, period=0.5), np.interp(x, np.sort(y), x + 1j * y)
    np.ediff1d(x, to_begin=s, to_end=y)
    np.geomspace(s, 2 + s, 4, endpoint=False), np.logspace(0, s, 4, base=x)
    np.percentile(x, 40, method="nearest"), np.percentile(x, 40, method="hazen")
    np.quantile(M, 0.4, axis=1, keepdims=True), np.quantile(T, 0.4, axis=(0, 2))
    np.median(T, axis=(0, 2)), np.nanvar(M, 1, ddof=1), np.nanstd(x, ddof=1)
    np.nanmean(M, 0, float), np.nanmax(x, initial=s), np.var(x, correction=1)
    np.std(x, dtype=float), np.var(x, mean=s), np.nan_to_num(x + 1j * y)
    np.insert(x, [1, 2], y[:2]), np.delete(x, i > 0), np.rollaxis(T, 2, 1)
    np.fill_diagonal(M, s, wrap=True); M
    np.stack([x, y], dtype=float), np.meshgrid(x, y, copy=False), np.take_along_axis(M, i, None)
    np.polynomial.polynomial.polyval(x, y), np.polynomial.polynomial.polyval2d(x, y, A)
    np.polynomial.polynomial.polyder(x), np.polynomial.polynomial.polyint(x)
    np.polynomial.polynomial.polymul(x, y), np.polynomial.polynomial.polyvander(x, 2)
    np.polynomial.polynomial.polyfit(x, y, 1), np.polynomial.polynomial.polyfromroots(x)
    np.polynomial.polynomial.polyroots(x), np.polynomial.chebyshev.chebval(x, y)
    np.polynomial.chebyshev.chebder(x), np.polynomial.chebyshev.chebfit(x, y, 2)
    np.polynomial.chebyshev.chebmul(x, y), np.polynomial.legendre.legval(x, y)
    np.polynomial.legendre.legvander(x, 3), np.polynomial.hermite.hermval(x, y)
    np.polynomial.laguerre.lagval(x, y)
"""


def lines_of(*blocks):
    return [line.strip() for block in blocks for line in block.strip().splitlines()]


LINES = {section: lines_of(*blocks) for section, blocks in SECTIONS.items()}
