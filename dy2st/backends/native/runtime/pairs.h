/* Arithmetic at twice the precision of REAL, on unevaluated sums of two floats. */

typedef struct {
    REAL high, low;
} PAIR;

INLINE PAIR F(pair_of)(REAL x) { return (PAIR){x, -0.0f}; } /* adding -0 costs nothing */
INLINE REAL F(rounded)(PAIR a) { return a.high + a.low; }
INLINE PAIR F(scaled)(PAIR a, REAL power_of_two) { return (PAIR){a.high * power_of_two, a.low * power_of_two}; }
INLINE PAIR F(either)(bool test, PAIR a, PAIR b) { return (PAIR){test ? a.high : b.high, test ? a.low : b.low}; }

/* Exact, if `large` is zero or has no lower exponent than `small`. */
INLINE PAIR F(ordered_sum)(REAL large, REAL small) {
    REAL high = large + small;
    return (PAIR){high, (large - high) + small};
}
INLINE PAIR F(exact_sum)(REAL a, REAL b) {
    REAL high = a + b, from_b = high - a;
    return (PAIR){high, (a - (high - from_b)) + (b - from_b)};
}
INLINE PAIR F(exact_product)(REAL a, REAL b) { return (PAIR){a * b, FMA(a, b, -(a * b))}; }

/* Makes the low part as small as it can be, which a divisor needs. */
INLINE PAIR F(normal)(PAIR a) { return F(ordered_sum)(a.high, a.low); }

INLINE PAIR F(ordered_plus)(PAIR large, PAIR small) {
    PAIR sum = F(ordered_sum)(large.high, small.high);
    return (PAIR){sum.high, sum.low + (large.low + small.low)};
}
INLINE PAIR F(plus)(PAIR a, PAIR b) {
    PAIR sum = F(exact_sum)(a.high, b.high);
    return (PAIR){sum.high, sum.low + (a.low + b.low)};
}
INLINE PAIR F(product)(PAIR a, PAIR b) {
    PAIR product = F(exact_product)(a.high, b.high);
    return (PAIR){product.high, FMA(a.low, b.high, FMA(a.high, b.low, product.low))};
}
INLINE PAIR F(quotient)(PAIR a, PAIR b) {
    REAL inverse = 1 / b.high, high = a.high * inverse;
    return (PAIR){high, (FMA(-high, b.high, a.high) + FMA(-high, b.low, a.low)) * inverse};
}
INLINE PAIR F(root)(PAIR a) {
    REAL high = F(__builtin_sqrt)(a.high);
    return (PAIR){high, (FMA(-high, high, a.high) + a.low) / (high + high + LEAST_NORMAL)};
}
