"""Branches that give built-in values: what stays Python, what is lifted, what becomes a Choice."""

import numpy as np

import dy2st


@dy2st.to_static
def summarise(table):
    if table.min() < 0:
        axis, sign, weight, warning = 0, -1, 1, "has negative entries"
    else:
        axis, sign, weight, warning = 0, 1, table.max(), None
    # axis:    0 on both sides, so it stays a Python constant and needs no node.
    # sign:    two ints, so it is a variable that still returns as an int.
    # weight:  an int beside a float32, so the int is lifted to float32.
    # warning: a string or None, so it is a Choice, and returns as whichever was chosen.
    return table.sum(axis=axis) / weight, sign, weight, warning


def main():
    table = np.array([[1, 2], [3, 4]], np.float32)
    for argument in (table, -table):
        print(summarise(argument))
    print(f"graphs built: {summarise.cache_info().misses}\n")
    print(summarise.graph(table), end="\n\n")
    print(summarise.explain(table))


if __name__ == "__main__":
    main()
