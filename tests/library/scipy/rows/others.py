"""What has no stand-in is called back. For a gradient, its source is traced."""

import numpy as np
from scipy import ndimage, optimize, signal, sparse, spatial, stats
from scipy.sparse import csgraph

__all__ = ["csgraph", "ndimage", "optimize", "signal", "sparse", "stats"]

TREE = spatial.KDTree(np.eye(4))
OLD = sparse.csr_matrix(np.eye(4))

ROWS = {"": "signal.resample(y, 7), signal.butter(2, s)"}
NATIVE = "TREE.query(M)"
VALUES = """
    TREE.query(M, k=2), spatial.KDTree(B).query_ball_point(y, s)
    signal.butter(2, [s / 3, s], btype='band', output='sos')
    ndimage.find_objects(ndimage.label(M > 0.5)[0])
    stats.linregress(y, y**2).slope, optimize.nnls(M.T, y)
    csgraph.dijkstra(sparse.csr_array(B) * s), np.asarray(OLD.sum(axis=1)).ravel() * y
    K = sparse.lil_matrix((4, 4)); K.setdiag(y); K[0, 1] = s; K.tocsr() @ y
"""
