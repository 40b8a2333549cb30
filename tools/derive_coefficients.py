"""Writes the constants and polynomials of the native back end's elementary functions.

python tools/derive_coefficients.py > dy2st/backends/native/runtime/coefficients.h
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import mpmath as mp

mp.mp.prec = 400


@dataclass(frozen=True)
class Format:
    bits: int
    digits: int
    suffix: str

    def rounded(self, number: mp.mpf, spare_digits: int = 0) -> mp.mpf:
        with mp.workprec(self.digits - spare_digits):
            return +number

    def literal(self, number: mp.mpf) -> str:
        return f"{float(self.rounded(number))!r}{self.suffix}"


SINGLE, DOUBLE = Format(32, 24, "f"), Format(64, 53, "")


def split(name: str, number: mp.mpf, parts: int, form: Format, spare: int = 0) -> Iterator[str]:
    """A constant as a sum of floats. The first may end in zeros, so that products are exact."""
    for part in range(parts):
        leading = form.rounded(number, 0 if part else spare)
        yield f"static const REAL F({name}_{part}) = {form.literal(leading)};"
        number -= leading


def estrin(terms: list[str]) -> str:
    """A polynomial as a tree, which has less latency than Horner's chain."""
    if len(terms) == 1:
        return terms[0]
    half = 1 << (len(terms) - 1).bit_length() - 1
    return f"FMA({estrin(terms[half:])}, x{half}, {estrin(terms[:half])})"


def polynomial(
    name: str, function: Callable[[mp.mpf], mp.mpf], ends: list[mp.mpf], count: int, form: Format
) -> Iterator[str]:
    """Chebyshev's interpolant, which is close to the best polynomial of its degree."""
    middle, radius = (ends[1] + ends[0]) / 2, (ends[1] - ends[0]) / 2
    nodes = [middle + radius * mp.cospi((k + mp.mpf(0.5)) / count) for k in range(count)]
    vandermonde = mp.matrix([[x**k for k in range(count)] for x in nodes])
    coefficients = list(mp.lu_solve(vandermonde, mp.matrix([function(x) for x in nodes])))
    error = max(abs(function(x) - sum(c * x**k for k, c in enumerate(coefficients))) for x in ends)
    powers = [1 << k for k in range(1, (count - 1).bit_length())]
    squares = "".join(f", x{power} = x{power // 2} * x{power // 2}" for power in powers)
    yield f"INLINE REAL F({name})(REAL x) {{ /* within {mp.nstr(error, 2)} */"
    yield f"    static const REAL c[] = {{{', '.join(map(form.literal, coefficients))}}};"
    yield f"    REAL x1 = x{squares};"
    yield f"    return {estrin([f'c[{k}]' for k in range(count)])};"
    yield "}"


def of_square(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
    return lambda square: function(mp.sqrt(square))


def log_tail(x: mp.mpf) -> mp.mpf:
    return (2 * mp.atanh(x / 2) - x) / x**3


def definitions(form: Format) -> Iterator[str]:
    yield from split("ln2", mp.log(2), 2, form)
    yield from split("short_ln2", mp.log(2), 2, form, spare=11 if form is DOUBLE else 8)
    yield from split("log2_e", 1 / mp.log(2), 2, form)
    yield from split("log10_e", 1 / mp.log(10), 2, form)
    yield from split("half_pi", mp.pi / 2, 3, form)
    yield from split("sixth", mp.mpf(1) / 6, 1, form)

    sixth, near_zero = form.rounded(mp.mpf(1) / 6), mp.mpf(2) ** -60
    step, turn = mp.log(2) / 2 * 1.001, mp.pi / 4 * 1.01  # a reduction may overshoot a little
    ratio, slope = 3 - mp.sqrt(8), mp.tan(mp.pi / 8) * 1.001
    # Each is what remains of a function after its leading terms, and its number of coefficients.
    tails = {
        "exp": (lambda x: (mp.expm1(x) - x - x * x / 2) / x**3, [near_zero - step, step], 5, 10),
        "log": (of_square(log_tail), 2 * ratio, 3, 7),
        "fine_log": (of_square(lambda x: log_tail(x) - sixth / 2), 2 * ratio, 0, 9),
        "sin": (of_square(lambda x: (mp.sin(x) - x) / x**3 + sixth), turn, 4, 7),
        "cos": (of_square(lambda x: (mp.cos(x) - 1 + x * x / 2) / x**4), turn, 3, 6),
        "atan": (of_square(lambda x: (mp.atan(x) - x) / x**3 + 2 * sixth), slope, 6, 12),
    }
    for name, (tail, reach, single, double) in tails.items():
        ends = reach if isinstance(reach, list) else [near_zero, reach**2]
        if count := double if form is DOUBLE else single:
            yield from polynomial(f"{name}_tail", tail, ends, count, form)


def header() -> str:
    lines = ["/* Written by tools/derive_coefficients.py. */", "#if BITS == 32"]
    return "\n".join([*lines, *definitions(SINGLE), "#else", *definitions(DOUBLE), "#endif"])


if __name__ == "__main__":
    print(header())
