# ruff: noqa: E501
import numpy as np
from scipy.spatial import distance


def names(text):
    return " ".join(f"spatial.distance.{name}" for name in text.split())


ROWS = {
    names("euclidean sqeuclidean cityblock chebyshev minkowski seuclidean mahalanobis"): """
        distance.euclidean(M[0], y), distance.sqeuclidean(x, y), distance.cityblock(x, y, A[0]), distance.chebyshev(x, y)
        distance.minkowski(M[0], y, 3), distance.seuclidean(M[0], y, A[0]), distance.mahalanobis(x, y, A)
    """,
    names("cosine correlation braycurtis canberra hamming jensenshannon"): """
        distance.cosine(x, y), distance.correlation(x, y), distance.braycurtis(x, y), distance.canberra(x, y)
        distance.hamming(x, y), distance.jensenshannon(x, y)
    """,
    names("cdist pdist squareform"): """
        [distance.cdist(M * x, B, name) for name in ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine", "correlation")]
        distance.cdist(M, M), distance.cdist(M * x, B, "minkowski", p=3), distance.pdist(M, "mahalanobis", VI=A)
        distance.squareform(distance.pdist(B * x)), distance.cdist(M, B, lambda u, v: s * abs(u[0] - v[1]))
    """,
}
VALUES = """
    distance.cdist(M, B, "canberra"), distance.pdist(M[:1]), distance.squareform(x[:0])
    distance.cdist(M, B[:, 1:])
    distance.squareform(x)
"""
NATIVE = "distance.cdist(M, B), distance.squareform(distance.pdist(B, 'cosine'))"
