# ruff: noqa: E501
from scipy import linalg
from scipy.linalg import blas, lapack

__all__ = ["blas", "lapack", "linalg"]


def both(library, names):
    return " ".join(f"linalg.{library}.{p}{name}" for name in names.split() for p in "sd")


ROWS = {
    "linalg.solve linalg.inv linalg.det": """
        linalg.solve(A, x), linalg.solve(A, B, transposed=True), linalg.inv(A), linalg.det(A)
        linalg.solve(A, B, assume_a='pos'), linalg.solve(A, x, lower=True, assume_a='sym')
    """,
    "linalg.solve_triangular": """
        linalg.solve_triangular(A, x), linalg.solve_triangular(A.T, B, 'T', True, True)
        linalg.solve_triangular(A + 1j * B, y, trans='C', lower=True, check_finite=False)
    """,
    "linalg.cholesky linalg.cho_factor linalg.cho_solve": """
        c = linalg.cho_factor(A); c, linalg.cho_solve(c, x), linalg.cholesky(A, lower=True)
        c = linalg.cho_factor(A + 1j * np.tril(B, -1), True); c, linalg.cho_solve(c, B)
    """,
    "linalg.lu linalg.lu_factor linalg.lu_solve": """
        f = linalg.lu_factor(B); f, linalg.lu_solve(f, x), linalg.lu_solve(f, A, trans=1)
        linalg.lu(B), linalg.lu(B, permute_l=True)
    """,
    "linalg.solve_banded linalg.solveh_banded": """
        linalg.solve_banded((1, 1), M, x), linalg.solve_banded((2, 1), B, A)
        linalg.solveh_banded(M + [[0], [0], [9]], x), linalg.solveh_banded(A[:2, :1] * B[:2] + [[9], [0]], B, lower=True)
    """,
    "linalg.eigh linalg.eigvalsh linalg.eigvals linalg.eig": """
        linalg.eigh(B)[1] ** 2, linalg.eigvalsh(B, lower=False), linalg.eigvals(B), linalg.eig(B)
        linalg.eigh(B, A), linalg.eigh(B, A, lower=False, eigvals_only=True)
    """,
    "linalg.svd linalg.svdvals linalg.qr linalg.pinv linalg.lstsq linalg.norm": """
        linalg.svd(M, full_matrices=False), linalg.svdvals(M), linalg.qr(B), linalg.pinv(M)
        linalg.lstsq(M.T, x), linalg.norm(x), linalg.norm(M), linalg.norm(M, 1, axis=0)
    """,
    "linalg.expm": "linalg.expm(B * s), linalg.expm(-A), linalg.expm(B * 0.01)",
    "linalg.solve_sylvester linalg.solve_continuous_lyapunov linalg.solve_discrete_lyapunov": """
        linalg.solve_sylvester(A[:3, :3], B, M), linalg.solve_continuous_lyapunov(A, B)
        linalg.solve_discrete_lyapunov(B / 4, A)
    """,
    "linalg.toeplitz linalg.circulant linalg.hankel linalg.companion": """
        linalg.toeplitz(x, y[1:]), linalg.circulant(x), linalg.hankel(x), linalg.companion(y)
    """,
    "linalg.block_diag linalg.khatri_rao": "linalg.block_diag(M, x, s), linalg.khatri_rao(M, B)",
    both("lapack", "potrf potrs posv potri trtrs trtri getrf getrs gesv gtsv"): """
        c, _ = lapack.dpotrf(A, 1, 0); c, lapack.dpotrs(c, x, 1), lapack.dpotri(c, 1), lapack.dposv(A, B)
        f = lapack.dgetrf(B); f, lapack.dgetrs(*f[:2], y), lapack.dgesv(B, A), lapack.dtrtri(A)
        lapack.dtrtrs(A, y, trans=1), lapack.dgtsv(x[1:], y, x[:3] ** 2, B)[3]
    """,
    both("blas", "gemm gemv syrk ger trsm trsv dot asum nrm2"): """
        blas.dgemm(s, M, A, 2.0, M, trans_b=1), blas.dgemv(s, A, x, trans=1), blas.dsyrk(s, M)
        blas.dtrsm(s, A, M, side=1), blas.dtrsv(A, y, lower=1), blas.dger(s, x, y)
        blas.ddot(x, y), blas.dasum(x), blas.dnrm2(y)
    """,
    "linalg.get_lapack_funcs linalg.get_blas_funcs": """
        linalg.get_lapack_funcs(('potrf',), (A,))[0](A), linalg.get_blas_funcs('dot', [y])(y, y)
    """,
}
NATIVE = "linalg.lu_factor(B), linalg.solveh_banded(M + [[0], [0], [9]], x), linalg.solve_triangular(A + 1j * B, y, 2)"
VALUES = """
    linalg.eigh(B)
    linalg.cholesky(-A)
    linalg.solve(A * 0, x)
    linalg.solve(A, x[1:])
    linalg.solve(np.stack([A, A]), B), linalg.solve(A, y, assume_a='diagonal')
    linalg.solve_triangular(A * (1 - np.eye(4)), x)
    linalg.solve_banded((1, 1), M * 0, x)
    linalg.solveh_banded(M, y)
    linalg.lu_factor(np.outer(i, i)), lapack.dpotrf(-A), lapack.dgtsv(y[1:], y * 0.1, y[:3], B)
    linalg.solve(A * 2, y * 2, overwrite_a=True, overwrite_b=True), linalg.schur(B * 2, overwrite_a=True)
    linalg.norm(y * 1e30) / 1e30, linalg.expm(np.outer(x, y)), linalg.expm(np.triu(A) * -1e4)
    z = y * 1; blas.daxpy(y, z, a=s), z, lapack.dgeqrf(B)[0]
"""
