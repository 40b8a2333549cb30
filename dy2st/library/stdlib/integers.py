"""Functions of ints, in plain Python."""

TRACED = True


def power_modulo(base: int, exponent: int, modulus: int) -> int:
    if modulus == 0:
        raise ValueError("pow() 3rd argument cannot be 0")
    if exponent < 0:
        base, exponent = _inverse(base, abs(modulus)), -exponent
    result = 1 % modulus
    while exponent:
        if exponent & 1:
            result = result * base % modulus
        base, exponent = base * base % modulus, exponent >> 1
    return result


def _inverse(number: int, modulus: int) -> int:
    """Euclid's algorithm, in which each remainder is a known multiple of the number."""
    divisor, rest, factor, next_factor = modulus, number % modulus, 0, 1
    while rest:
        factor, next_factor = next_factor, factor - divisor // rest * next_factor
        divisor, rest = rest, divisor % rest
    if divisor != 1:
        raise ValueError("base is not invertible for the given modulus")
    return factor
