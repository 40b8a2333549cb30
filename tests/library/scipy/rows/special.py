import numpy as np
from scipy import special

ROWS = {
    "special.logsumexp": """
        special.logsumexp(x), special.logsumexp(M, axis=1), special.logsumexp(T, (0, 2), None, True)
        special.logsumexp(x, b=y), special.logsumexp(M, 1, x - 0.5, return_sign=True)
        special.logsumexp([s, 2 * s, s]), special.logsumexp(x, b=i, return_sign=True)
    """,
    "special.softmax special.log_softmax": """
        special.softmax(x), special.softmax(M, axis=0), special.log_softmax(M * x, axis=1)
    """,
    "special.comb special.perm special.factorial special.multigammaln special.polygamma": """
        special.comb(x * 9, k), special.perm(x * 9, 2), special.factorial(x), special.factorial(k)
        special.multigammaln(y + 3, 3), special.polygamma(1, x)
    """,
    "special.zeta special.lambertw special.softplus": """
        special.zeta(3, x), special.lambertw(x), special.softplus(x)
    """,
    "special.jvp special.yvp special.ivp special.kvp": """
        special.jvp(1, x), special.yvp(s, x, 2), special.ivp(0, x), special.kvp(2, x)
    """,
    " ".join(f"special.spherical_{kind}n" for kind in "jyik"): """
        special.spherical_jn(k, x), special.spherical_yn(i, x, True), special.spherical_in(1, y)
        special.spherical_kn(0, x)
    """,
}
VALUES = """
    special.logsumexp(i), special.logsumexp(s), special.logsumexp(x[:0]), special.logsumexp(x * 1j)
    special.logsumexp(x - np.inf, return_sign=True), special.logsumexp(x, return_sign=True)
    special.logsumexp(np.array([0, -40 * s])) * 1e12, special.logsumexp(x * 1e4, b=-2.0)
    special.logsumexp(M, axis=2)
    special.softmax(i), special.log_softmax(i), special.log_softmax(s), special.softmax([s, 1])
    special.jv(k, x), special.jv(i[:, None], x), special.eval_legendre(k, x), special.gammaln(i)
    special.airy(x), special.kelvin(x), special.xlogy(x, y), special.xlog1py(x, y), special.entr(x)
    special.expit(x), special.log_expit(x), special.log1p(x), special.expm1(x), special.expit(k)
    special.erf(x, out=y), special.jv.outer(i, x), special.xlogy(x * 1j, y), special.gammaln(3)
    special.comb(9, k, exact=True), special.factorial(k, exact=True), special.comb(i, k)
    special.betaln(x, y[1:])
    special.gammaln(x * 1j)
"""
NATIVE = """
    special.logsumexp(M, axis=1), special.jv(i[:, None], x), special.gammaln(s), special.airy(x[1:])
    special.expit(x), special.xlogy(i, M), special.erf(x * 1j), np.gcd(i, k), np.frexp(M.T)
    special.psi(x.astype(np.float32)), special.j0(x[:0])
"""
