# ruff: noqa: E501
import numpy as np
from scipy import sparse as sp
from scipy.sparse.linalg import cg, factorized, splu, spsolve

__all__ = ["cg", "factorized", "splu", "spsolve"]

DENSE = np.array([[4, 0, 1, 0], [0, 5, 0, 2], [1, 3, 6, 0], [0, 0, 1, 7.0]])
CSR, CSC, COO, DIA = (getattr(sp, f"{form}_array")(DENSE) for form in ("csr", "csc", "coo", "dia"))
OLD, LIL = sp.csr_matrix(DENSE), sp.lil_matrix(DENSE)
FACTORS = splu(CSC)
CLASSES = [
    f"sparse.{f}_{kind}" for f in ("csr", "csc", "coo", "dia") for kind in ("matrix", "array")
]


def methods(names):
    found = (f"{cls}.{name}" for cls in CLASSES for name in names.split())
    return " ".join(
        name for name in found if hasattr(getattr(sp, name.split(".")[1]), name.split(".")[2])
    )


def tridiagonal(x, y, form=None):
    return sp.diags([y[1:], x + 3, -y[:-1]], [-1, 0, 1], format=form)


ROWS = {
    methods("__matmul__ __rmatmul__ dot __mul__ __rmul__"): """
        CSR @ x, CSC @ B, COO @ x, DIA @ B, OLD * x, x @ CSR, M @ DIA, CSC.dot(y), COO.T @ y
        K = tridiagonal(x, y); K @ y, (K @ CSR).toarray(), (s * OLD * K).toarray(), y * K
    """,
    " ".join(CLASSES) + " sparse.issparse": """
        K = sp.coo_array((np.tile(x, 2), (np.tile(i, 2), np.arange(8) % 3)), shape=(4, 3)); K @ y[1:], K.shape, sp.issparse(K), K.format
        sp.csc_matrix((y, i, [0, 1, 1, 4]), (2, 3)).toarray(), sp.csr_array(B) @ x, sp.dia_array((M, [0, 1, -2]), shape=(4, 4)) @ y
        K = sp.csr_matrix((x, (i, i[::-1]))); K.data *= s; K.data[0] = 9; K.data, K.nnz, K.T.toarray()
        z = y * 2; K = sp.csr_array((z, i, [0, 1, 4]), (2, 2)); z[0] = 9; K.T @ x[:2], sp.csr_matrix((2, 3)).toarray()
    """,
    "sparse.diags sparse.diags_array sparse.spdiags sparse.eye sparse.eye_array sparse.identity": """
        sp.diags_array([s, -2.0], offsets=[0, k], shape=(3, 5)).toarray(), sp.diags(x) @ y, sp.spdiags(M, [0, 1, -1]).toarray()
        sp.eye(4, k=1) @ x, sp.eye_array(3, 4, format='csc') @ x, sp.identity(4) @ B
    """,
    methods("asformat tocsr tocsc tocoo todia copy transpose toarray"): """
        K = tridiagonal(x, y); K.tocsr().T.tocoo().toarray(), K.T.asformat('csc').copy() @ x, CSC.tocsr() @ y
    """,
    methods("__add__ __radd__ __sub__ __neg__ __truediv__ __iadd__ __isub__ __imul__ multiply"): """
        K = sum([tridiagonal(x, y), OLD]); K -= sp.eye(4) / s; K *= 2; (-K).toarray(), CSR.multiply(y) @ x
        K = CSR + tridiagonal(y, y - y[1]).tocsr() * (s - 0.7); K @ y
    """,
    methods("__getitem__ diagonal sum"): """
        K = CSR * s; K[i, :][:, 1:].toarray(), K.tocsc()[np.ix_(i, [3, 0])] @ x[:2], K.diagonal(1), K.sum(), K.sum(0)
    """,
    "sparse.kron sparse.bmat sparse.block_array sparse.hstack sparse.vstack": """
        K = sp.diags(x); sp.kron(CSR, K).toarray(), sp.bmat([[K, None], [OLD, K]]).toarray(), sp.vstack([K, CSC]) @ y, sp.hstack([K, K], 'csr').toarray()
    """,
    "sparse.kronsum sparse.block_diag sparse.tril sparse.triu": """
        K = CSR * s; sp.kronsum(K, CSC).toarray(), sp.block_diag([K, OLD]).toarray(), sp.tril(K, -1) @ x, sp.triu(K, format='csr') @ y
    """,
    "sparse.linalg.cg": "cg(CSR.T @ CSR * s, y, rtol=1e-13), cg(A + A.T, y, y * 2, maxiter=k, M=sp.diags(y))",
    "sparse.linalg.spsolve sparse.linalg.splu sparse.linalg.factorized sparse.linalg.SuperLU.solve": """
        spsolve(CSR, x), spsolve(CSC * s, B), spsolve(tridiagonal(x, y, 'csr'), y), spsolve(COO + sp.diags(y), B[:, :1])
        splu(tridiagonal(x, y, 'csc')).solve(B, 'T'), factorized(CSC * s)(y), FACTORS.solve(x)
    """,
}
NATIVE = "CSR @ x, DIA @ B, COO @ y"
VALUES = """
    K = tridiagonal(y, y * (y > 0.5), 'csr'); K.nnz, K.data, K.indices, K @ y
    tridiagonal(y, y, 'csr') + OLD
    LIL @ x, (CSR * s).max(), abs(CSR * s) @ y, CSR[1, 1]
    K = sp.csr_array(CSR * s); K.setdiag(y); K.toarray()
    spsolve(CSR * 0.0, y), spsolve(sp.diags(y * 0).tocsr(), y)
    CSR @ x[1:]
    sp.coo_array((y, (i, i + k)), shape=(3, 3)).toarray()
    sp.diags([x, y], [0, 0]) @ x
    splu(CSC * (s - 0.7))
"""
