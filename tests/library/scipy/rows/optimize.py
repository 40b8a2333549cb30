# ruff: noqa: E501
import numpy as np
from scipy import optimize

ROWS = {
    "optimize.rosen optimize.rosen_der optimize.rosen_hess optimize.rosen_hess_prod": """
        optimize.rosen(x), optimize.rosen_der(x), optimize.rosen_hess(x), optimize.rosen_hess_prod(x, y)
    """,
    "optimize.brentq optimize.bisect": """
        optimize.brentq(lambda z: z * np.exp(z) - float(x[0]), 0, 5), optimize.bisect(lambda z, a: z**3 - a, 5, 0, s)
    """,
    "optimize.newton optimize.RootResults": """
        optimize.newton(lambda z, a: z**3 - a, 2.0, lambda z, a: 3 * z * z, args=(s,))
        root, run = optimize.newton(lambda z: np.cos(z) - s * z, 1, full_output=True); root, run.root, run.iterations
        optimize.newton(lambda z: z**3 - y - 4, np.full(4, 2.0))
    """,
}
VALUES = """
    optimize.brentq(lambda z: z**3 - s, 0, 5, maxiter=k, full_output=True, disp=False)
    optimize.bisect(lambda z: z - s, s, 5), optimize.bisect(lambda z: z - s, 0, 5, full_output=True)
    optimize.brentq(lambda z: np.tanh(9 * z) - s, -3, 5, full_output=True)[1].function_calls
    optimize.brentq(lambda z: z**3 - s, 0, 5, maxiter=k)
    optimize.brentq(lambda z: z - x, 0, 5)
    optimize.newton(lambda z: z * z + s, 0.0, lambda z: 2 * z)
"""
NATIVE = "optimize.brentq(lambda z: z * np.exp(z) - s, 0, 5)"
