"""Functions that the random programs call."""


def nudged(v, s):
    if s > 0.317:
        v[0] += 0.25
        return v
    return v * 0.5


def clipped(v, s):
    for item in v:
        if item > 0.613:
            return item * 0.5
    return s
