"""For the random programs: recursions, a helper large enough to be shared, records and dates."""

import numpy as np


def area(rate, low, high, depth):
    if depth == 0 or np.sin(rate * high) > 0.913:
        return (high - low) * np.sin(rate * low)
    middle = (low + high) / 2
    return area(rate, low, middle, depth - 1) + area(rate, middle, high, depth - 1)


def folded(v, s):
    if len(v) < 2:
        return np.tanh(v.sum() + s)
    return folded(v[len(v) // 2 :], folded(v[: len(v) // 2], s))


def walk(n, s, tracker):
    return tracker.see(s) if n == 0 else sum(hop(k, s, tracker) for k in range(n))


def hop(n, s, tracker):
    if s < -0.917:
        raise KeyError(n)
    return np.sin(walk(n, s - 0.1, tracker))


def rolled_on(v, n):
    return v if n == 0 else rolled_on(np.sin(v[::-1]), n - 1)


def smooth(v, s, depth):
    if depth and len(v):
        v[0] = np.sin(v[-1] + s)
        smooth(v[1:], v[0], depth - 1)


def gather_into(found, v, n):
    if n:
        gather_into(found, v * 0.5, n - 1)
        found.append(v[0])


def twisted(v, s, k):
    for letter in "abcde":
        v = np.sin(v * s + ord(letter)) * np.cos(v[k]) + np.tanh(v[::-1] * v[0] - v.sum()) * 0.5
    return v * 0.5 if v[0] > 0.317 else v


def twisted_often(v, s, k):
    for letter in "abcdefgh":
        v = twisted(v * 0.25, np.tanh(s) * ord(letter) / 200, k)
    return v


def tabled(v):
    table = np.zeros(len(v), [("at", "i4"), ("size", "f8")])
    for position, size in enumerate(v):
        table[position] = position, size
    return table[table["at"] % 2 == 0]


def days_between(n, hours):
    times = np.datetime64("2020-02-28") + (hours * 11).astype("m8[h]")
    return int((times.max().astype("M8[D]") - times[0] + n).astype(int)) % 5
