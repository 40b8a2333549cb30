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


class Tracker:
    def __init__(self, vector):
        self.vector, self.count = vector, 0

    def see(self, number):
        if number > 0.317:
            self.count += 1
            self.vector[-1] = number
        return self.vector[0]
