# ruff: noqa: E501
import numpy as np
from scipy import integrate

ROWS = {
    "integrate.trapezoid integrate.cumulative_trapezoid integrate.romb": """
        integrate.trapezoid(x, y), integrate.cumulative_trapezoid(M, y, initial=0), integrate.romb(x[:3], s)
    """,
    "integrate.simpson integrate.cumulative_simpson integrate.fixed_quad": """
        integrate.simpson(x, x=y), integrate.simpson(M, dx=s, axis=0), integrate.cumulative_simpson(x, dx=s)
        integrate.fixed_quad(lambda t: np.sin(s * t), 0, s)
    """,
    "integrate.quad": "integrate.quad(lambda t, a: np.exp(-t * t / a) / np.sqrt(t), s, 0, s)[0]",
    "integrate.solve_ivp": """
        run = integrate.solve_ivp(lambda t, u: [u[1], -s * u[0]], (3, 0), [s, 1], t_eval=[3, 2, 1.5]); run.t, run.y, run.nfev, run.success
    """,
}
VALUES = """
    integrate.quad(lambda t: abs(t - s), 0, 1, points=[s])
    run = integrate.solve_ivp(lambda t, u: -s * u, (0, 1), [1.0], "BDF"); run.y, run.message
    integrate.cumulative_trapezoid(x, initial=1)
"""
NATIVE = "integrate.cumulative_trapezoid(M, y, initial=0), integrate.simpson(x, x=y)"
