from scipy import optimize

ROWS = {"optimize.rosen": "optimize.rosen(x), optimize.rosen(M)"}
VALUES = "optimize.rosen(i)"
