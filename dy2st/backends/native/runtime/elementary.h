/* The elementary functions, for floats of BITS bits. It is included once for each width.

   Each reduces its argument exactly, keeps the leading terms as a pair, and rounds once at the end.
   So it is within 1 ulp, and exact where the true result is a float. There are no branches or
   tables, only selections, so that one text gives the same bits in scalar and in vector code. */

#if BITS == 32
#define REAL float
#define WORD uint32_t
#define F(name) name##f
#define BY_WIDTH(single, double) (single)
#else
#define REAL double
#define WORD uint64_t
#define F(name) name
#define BY_WIDTH(single, double) (double)
#endif
#define PAIR F(pair)
#define FMA F(__builtin_fma)
#define ABS F(__builtin_fabs)
#define SIGNED_LIKE F(__builtin_copysign)
#define INFINITE F(__builtin_inf)()
#define NOT_A_NUMBER F(__builtin_nan)("")
#define FRACTION_BITS BY_WIDTH(23, 52)
#define BIAS BY_WIDTH(127, 1023)
#define LEAST_NORMAL BY_WIDTH(0x1p-126f, 0x1p-1022)
/* Adding this rounds a number to an integer, and leaves that in the lowest bits. */
#define ROUNDER BY_WIDTH(0x1.8p23f, 0x1.8p52)
/* Below this, x * x vanishes beside 1. */
#define TINY BY_WIDTH(0x1p-13f, 0x1p-28)
/* Past the first, exp overflows or vanishes. Past the second, 1 vanishes beside it. */
#define EXP_LIMIT BY_WIDTH(110.f, 750.)
#define EXP_DWARFS_ONE BY_WIDTH(24.f, 48.)

#include "coefficients.h"
#include "pairs.h"

INLINE WORD F(bits_of)(REAL x) { return (union { REAL real; WORD bits; }){.real = x}.bits; }
INLINE REAL F(from_bits)(WORD bits) { return (union { REAL real; WORD bits; }){.bits = bits}.real; }
/* These two keep a NaN. */
INLINE REAL F(at_most)(REAL x, REAL limit) { return limit < x ? limit : x; }
INLINE REAL F(at_least)(REAL x, REAL limit) { return limit > x ? limit : x; }
INLINE REAL F(two_to)(WORD power) { return F(from_bits)((power + BIAS) << FRACTION_BITS); }
INLINE REAL F(flipped)(REAL x, WORD top_bit) { return F(from_bits)(F(bits_of)(x) ^ (top_bit & (WORD)1 << (BITS - 1))); }
/* Selects with no branch, which a test that is random, or the same in every lane, would get. */
INLINE WORD F(mask_of)(bool test) { return -(WORD)test; }
INLINE REAL F(blend)(WORD mask, REAL a, REAL b) { return F(from_bits)((F(bits_of)(a) & mask) | (F(bits_of)(b) & ~mask)); }

/* In two steps, so that overflow and underflow come out right. */
INLINE REAL F(times_two_to)(REAL x, WORD power) {
    WORD biased = power + 2 * BIAS, half = biased >> 1;
    return x * F(from_bits)(half << FRACTION_BITS) * F(from_bits)((biased - half) << FRACTION_BITS);
}

/* Exponentials. The argument is `doublings` times ln 2, plus `rest`. */

typedef struct {
    WORD doublings;
    PAIR rest;
} F(exponent);

INLINE F(exponent) F(in_doublings)(REAL x) {
    REAL shifted = FMA(x, F(log2_e_0), ROUNDER), whole = shifted - ROUNDER;
    PAIR rest = {FMA(whole, -F(ln2_0), x), whole * -F(ln2_1)};
    return (F(exponent)){F(bits_of)(shifted) - F(bits_of)(ROUNDER), rest};
}

INLINE REAL F(small_exp)(PAIR x) {
    REAL r = x.high, half = 0.5f * r;
    PAIR linear = F(ordered_sum)(1, r);
    REAL head = FMA(r, half, linear.high), lost = FMA(r, half, linear.high - head);
    return head + FMA(r * r * FMA(r, x.low, r), F(exp_tail)(r), lost + FMA(x.low, head, linear.low));
}

INLINE REAL F(vector_exp)(REAL x) {
    F(exponent) e = F(in_doublings)(F(at_least)(F(at_most)(x, EXP_LIMIT), -EXP_LIMIT));
    return F(times_two_to)(F(small_exp)(e.rest), e.doublings);
}

INLINE REAL F(vector_exp2)(REAL x) {
    x = F(at_least)(F(at_most)(x, 1.5f * EXP_LIMIT), -1.5f * EXP_LIMIT);
    REAL shifted = x + ROUNDER;
    PAIR rest = F(product)(F(pair_of)(x - (shifted - ROUNDER)), (PAIR){F(ln2_0), F(ln2_1)});
    return F(times_two_to)(F(small_exp)(rest), F(bits_of)(shifted) - F(bits_of)(ROUNDER));
}

INLINE PAIR F(small_expm1)(PAIR x) {
    PAIR square = F(exact_product)(x.high, x.high);
    REAL head = FMA(square.high, 0.5f, x.high), lost = FMA(square.high, 0.5f, x.high - head);
    REAL low = FMA(square.low, 0.5f, lost) + FMA(x.low, head, x.low);
    return F(ordered_sum)(head, FMA(square.high * x.high, F(exp_tail)(x.high), low));
}

INLINE REAL F(vector_expm1)(REAL x) {
    F(exponent) e = F(in_doublings)(F(at_least)(F(at_most)(x, EXP_LIMIT), -EXP_DWARFS_ONE));
    REAL one = x > EXP_DWARFS_ONE ? 0 : F(two_to)(-e.doublings);
    REAL unscaled = F(rounded)(F(ordered_plus)(F(exact_sum)(1, -one), F(small_expm1)(F(normal)(e.rest))));
    return ABS(x) < TINY * TINY ? x : F(times_two_to)(unscaled, e.doublings);
}

/* Half of exp(x) + sign * exp(-x), where x is not negative. */
INLINE REAL F(hyperbolic)(REAL x, REAL sign) {
    F(exponent) e = F(in_doublings)(F(at_most)(x, EXP_LIMIT));
    PAIR rising = F(ordered_plus)(F(pair_of)(1), F(small_expm1)(F(normal)(e.rest)));
    REAL weight = x > EXP_DWARFS_ONE ? 0 : sign * F(two_to)(-2 * e.doublings);
    PAIR falling = F(quotient)(F(pair_of)(weight), rising);
    return F(times_two_to)(F(rounded)(F(ordered_plus)(rising, falling)), e.doublings - 1);
}

INLINE REAL F(vector_cosh)(REAL x) { return F(hyperbolic)(ABS(x), 1); }
INLINE REAL F(vector_sinh)(REAL x) { return ABS(x) < TINY ? x : SIGNED_LIKE(F(hyperbolic)(ABS(x), -1), x); }

INLINE REAL F(vector_tanh)(REAL x) {
    F(exponent) e = F(in_doublings)(F(at_most)(2 * ABS(x), EXP_DWARFS_ONE));
    REAL one = F(two_to)(-e.doublings);
    PAIR rest = F(small_expm1)(e.rest);
    PAIR top = F(ordered_plus)(F(ordered_sum)(1, -one), rest), bottom = F(ordered_plus)(F(ordered_sum)(1, one), rest);
    return SIGNED_LIKE(F(rounded)(F(quotient)(top, bottom)), x);
}

/* Logarithms. This is that of (1 + fraction) * 2^doublings, as twice an inverse tanh. */
INLINE PAIR F(log_of_parts)(PAIR fraction, REAL doublings) {
    REAL f = fraction.high, inverse = 2 / (2 + f), t = f * inverse, square = t * t;
    REAL lost = FMA(-0.5f * t, f, f - t) + FMA(-0.5f * t, fraction.low, fraction.low);
    PAIR head = F(ordered_sum)(doublings * F(short_ln2_0), t);
    REAL low = FMA(lost, FMA(0.25f, square, 1) * inverse, FMA(doublings, F(short_ln2_1), head.low));
    return (PAIR){head.high, FMA(square * t, F(log_tail)(square), low)};
}

/* Writes a positive normal number as 2^doublings times a result between the roots of 1/2 and 2. */
INLINE PAIR F(mantissa_and_doublings)(REAL x) {
    WORD biased = (F(bits_of)(x) + F(bits_of)(1) - F(bits_of)(0.70710678f)) >> FRACTION_BITS;
    REAL mantissa = F(from_bits)(F(bits_of)(x) - ((biased - BIAS) << FRACTION_BITS));
    return (PAIR){mantissa, F(from_bits)(F(bits_of)(ROUNDER) + biased) - (ROUNDER + BIAS)};
}

INLINE PAIR F(logarithm)(REAL x) {
    bool is_subnormal = x < LEAST_NORMAL;
    PAIR parts = F(mantissa_and_doublings)(is_subnormal ? x * 0x1p54f : x);
    return F(log_of_parts)(F(pair_of)(parts.high - 1), parts.low - (is_subnormal ? (REAL)54 : 0));
}

INLINE REAL F(log_of_pair)(PAIR x, REAL doublings) {
    PAIR parts = F(mantissa_and_doublings)(x.high);
    PAIR fraction = F(ordered_sum)(parts.high - 1, x.low * (parts.high / x.high));
    return F(rounded)(F(log_of_parts)(fraction, parts.low + doublings));
}

/* The result, unless x, of which it is a logarithm, is not positive and finite. */
INLINE REAL F(in_log_domain)(REAL x, REAL result) {
    result = x < INFINITE ? result : x;
    result = x == 0 ? -INFINITE : result;
    return x < 0 ? NOT_A_NUMBER : result;
}

INLINE REAL F(vector_log)(REAL x) { return F(in_log_domain)(x, F(rounded)(F(logarithm)(x))); }
INLINE REAL F(vector_log2)(REAL x) {
    return F(in_log_domain)(x, F(rounded)(F(product)(F(logarithm)(x), (PAIR){F(log2_e_0), F(log2_e_1)})));
}
INLINE REAL F(vector_log10)(REAL x) {
    return F(in_log_domain)(x, F(rounded)(F(product)(F(logarithm)(x), (PAIR){F(log10_e_0), F(log10_e_1)})));
}
INLINE REAL F(vector_log1p)(REAL x) {
    return SIGNED_LIKE(F(in_log_domain)(1 + x, F(log_of_pair)(F(exact_sum)(1, x), 0)), x);
}

/* The logarithm of x + sqrt(x * x + one), where x is not negative. */
INLINE REAL F(area)(REAL x, REAL one) {
    PAIR leg = F(root)(F(normal)(F(plus)(F(exact_product)(x, x), F(pair_of)(one))));
    bool is_large = x > 1 / TINY;
    PAIR sum = F(either)(is_large, F(pair_of)(x), F(plus)(F(pair_of)(x), leg));
    REAL result = F(log_of_pair)(sum, is_large ? (REAL)1 : 0);
    return x < INFINITE ? result : x;
}

INLINE REAL F(vector_asinh)(REAL x) { return ABS(x) < TINY ? x : SIGNED_LIKE(F(area)(ABS(x), 1), x); }
INLINE REAL F(vector_acosh)(REAL x) { return x < 1 ? NOT_A_NUMBER : F(area)(x, -1); }
INLINE REAL F(vector_atanh)(REAL x) {
    PAIR ratio = F(quotient)(F(ordered_sum)(1, -ABS(x)), F(ordered_sum)(1, ABS(x)));
    REAL twice = F(in_log_domain)(1 - ABS(x), F(log_of_pair)(F(normal)(ratio), 0));
    return ABS(x) < TINY ? x : SIGNED_LIKE(0.5f * twice, x);
}

/* Circular functions. The size of the argument is `quarters` of a turn, plus a small angle. */

typedef struct {
    WORD quarters;
    PAIR sine, cosine;
} F(turn);

/* x + weight * x^3 + tail * x^3, of which the first two terms are exact. */
INLINE PAIR F(odd_series)(REAL x, REAL weight, REAL tail, REAL low) {
    PAIR square = F(exact_product)(x, x), cube = F(exact_product)(square.high, x);
    REAL head = FMA(cube.high, weight, x), lost = FMA(cube.high, weight, x - head);
    return (PAIR){head, FMA(cube.high, tail, FMA(FMA(square.low, x, cube.low), weight, lost + low))};
}

INLINE F(turn) F(in_quarters)(REAL x) {
    REAL shifted = FMA(ABS(x), 1 / F(half_pi_0), ROUNDER), whole = shifted - ROUNDER;
    PAIR second = F(exact_product)(whole, -F(half_pi_1));
    PAIR r = F(exact_sum)(FMA(whole, -F(half_pi_0), ABS(x)), second.high);
    r.low += FMA(whole, -F(half_pi_2), second.low);
    PAIR square = F(exact_product)(r.high, r.high);
    REAL z = square.high, head = FMA(z, -0.5f, 1), lost = FMA(z, -0.5f, 1 - head);
    PAIR sine = F(odd_series)(r.high, -F(sixth_0), F(sin_tail)(z), r.low * head);
    PAIR cosine = {head, FMA(z * z, F(cos_tail)(z), FMA(-sine.high, r.low, FMA(square.low, -0.5f, lost)))};
    return (F(turn)){F(bits_of)(shifted), sine, cosine};
}

INLINE REAL F(by_parity)(WORD number, REAL even, REAL odd) { return F(blend)(-(number & 1), odd, even); }
INLINE REAL F(sine_of)(F(turn) t, WORD quarters) {
    return F(flipped)(F(by_parity)(quarters, F(rounded)(t.sine), F(rounded)(t.cosine)), quarters << (BITS - 2));
}

INLINE REAL F(vector_sin)(REAL x) {
    F(turn) t = F(in_quarters)(x);
    return F(flipped)(F(sine_of)(t, t.quarters), F(bits_of)(x));
}
INLINE REAL F(vector_cos)(REAL x) {
    F(turn) t = F(in_quarters)(x);
    return F(sine_of)(t, t.quarters + 1);
}
INLINE REAL F(vector_tan)(REAL x) {
    F(turn) t = F(in_quarters)(x);
    PAIR top = {F(by_parity)(t.quarters, t.sine.high, t.cosine.high), F(by_parity)(t.quarters, t.sine.low, t.cosine.low)};
    PAIR bottom = {F(by_parity)(t.quarters, t.cosine.high, t.sine.high), F(by_parity)(t.quarters, t.cosine.low, t.sine.low)};
    return F(flipped)(F(rounded)(F(quotient)(top, F(normal)(bottom))), F(bits_of)(x) ^ t.quarters << (BITS - 1));
}

/* A huge angle needs a thousand bits of pi, which the C library has. */
INLINE bool F(is_huge_angle)(REAL x) { return ABS(x) > BY_WIDTH(0x1p17f, 0x1p36); }

/* The angle of a point above the axis, to the right or the left. One length is of moderate size. */
INLINE REAL F(angle)(PAIR rise, PAIR run, bool is_left) {
    bool is_steep = rise.high > run.high;
    PAIR small = F(either)(is_steep, run, rise), large = F(either)(is_steep, rise, run);
    bool is_diagonal = small.high > 0.41421356f * large.high;
    PAIR top = F(either)(is_diagonal, F(ordered_plus)(F(scaled)(large, -1), small), small);
    PAIR t = F(quotient)(top, F(either)(is_diagonal, F(ordered_plus)(large, small), large));
    REAL z = t.high * t.high, slope = FMA(z, z - 1, 1);
    PAIR rest = F(odd_series)(t.high, -2 * F(sixth_0), F(atan_tail)(z), t.low * slope);
    REAL quarters = is_diagonal ? (REAL)0.5f : 0, sign = is_steep ? (REAL)-1 : 1;
    quarters = is_steep ? 1 - quarters : quarters;
    quarters = is_left ? 2 - quarters : quarters;
    PAIR base = F(product)(F(pair_of)(quarters), (PAIR){F(half_pi_0), F(half_pi_1)});
    return F(rounded)(F(ordered_plus)(base, F(scaled)(rest, is_left ? -sign : sign)));
}

INLINE PAIR F(other_leg)(REAL x) { return F(root)(F(normal)(F(ordered_plus)(F(pair_of)(1), F(exact_product)(-x, x)))); }
INLINE REAL F(vector_acos)(REAL x) { return F(angle)(F(other_leg)(x), F(pair_of)(ABS(x)), x < 0); }
INLINE REAL F(vector_asin)(REAL x) { return SIGNED_LIKE(F(angle)(F(pair_of)(ABS(x)), F(other_leg)(x), false), x); }
INLINE REAL F(vector_atan)(REAL x) {
    return SIGNED_LIKE(F(angle)(F(pair_of)(F(at_most)(ABS(x), 0x1p70f)), F(pair_of)(1), false), x);
}

INLINE REAL F(vector_atan2)(REAL y, REAL x) {
    REAL rise = ABS(y), run = ABS(x), larger = F(at_least)(rise, run);
    REAL unit = larger < BY_WIDTH(0x1p70f, 0x1p900) ? BY_WIDTH(0x1p50f, 0x1p110) : 0x1p-4f;
    unit = larger == INFINITE ? 0 : unit;
    rise = rise == INFINITE ? 1 : rise * unit;
    run = (run == INFINITE) | ((run == 0) & (larger == 0)) ? 1 : run * unit;
    return SIGNED_LIKE(F(angle)(F(pair_of)(rise), F(pair_of)(run), SIGNED_LIKE(1, x) < 0), y);
}

INLINE REAL F(vector_hypot)(REAL x, REAL y) {
    REAL larger = F(at_most)(F(at_least)(F(at_least)(ABS(x), ABS(y)), LEAST_NORMAL), 1 / LEAST_NORMAL);
    WORD doublings = (F(bits_of)(larger) >> FRACTION_BITS) - BIAS;
    REAL a = x * F(two_to)(-doublings), b = y * F(two_to)(-doublings);
    REAL length = F(rounded)(F(root)(F(plus)(F(exact_product)(a, a), F(exact_product)(b, b))));
    return (ABS(x) == INFINITE) | (ABS(y) == INFINITE) ? INFINITE : length * F(two_to)(doublings);
}

/* Powers. A multiple of 1/2 below 8 takes a few products, and any other exponent a logarithm. */
INLINE bool F(is_plain_exponent)(REAL y) { return (ABS(y) < 8) & (2 * y == F(__builtin_rint)(2 * y)); }
INLINE bool F(is_hard_power)(REAL x, REAL y) {
    WORD is_plain = F(mask_of)(F(is_plain_exponent)(y));
    bool is_extreme = (ABS(x) > 0x1p120f) | ((ABS(x) < 0x1p-120f) & ((x != 0) | (y < 0)));
    return (is_plain & F(mask_of)(is_extreme)) | (~is_plain & F(mask_of)(!(ABS(y) > 0x1p-60f) | (ABS(y) == INFINITE)));
}

#if BITS == 64
INLINE pair blend_pairs(uint64_t mask, pair a, pair b) { return (pair){blend(mask, a.high, b.high), blend(mask, a.low, b.low)}; }
INLINE pair with_factor(pair total, pair factor, double exponent, double digit) {
    double digits = __builtin_floor(exponent / digit);
    return blend_pairs(mask_of(digits != 2 * __builtin_floor(digits / 2)), product(factor, total), total);
}
INLINE double plain_power(double x, double y) {
    pair square = exact_product(x, x), total = with_factor(pair_of(1), pair_of(x), ABS(y), 1);
    total = with_factor(with_factor(total, square, ABS(y), 2), product(square, square), ABS(y), 4);
    total = with_factor(total, root(pair_of(x)), ABS(y), 0.5);
    total = blend_pairs(mask_of(y < 0), quotient(pair_of(1), total), total);
    uint64_t is_one_rounding = mask_of((y == 0.5) | (y == -1)), is_whole = mask_of(y == __builtin_rint(y));
    return SIGNED_LIKE(blend(is_one_rounding, total.high, rounded(total)), blend(is_whole, total.high, 1));
}

/* That of x * 2^doublings, for a normal x. The logarithm has 64 bits, since y magnifies its error. */
INLINE double positive_power(double x, double doublings, double y) {
    pair parts = mantissa_and_doublings(x);
    double f = parts.high - 1, inverse = 2 / (2 + f), t = f * inverse, z = 0.25 * (t * t);
    double lost = FMA(-0.5 * t, f, f - t) * inverse;
    pair series = odd_series(t, 0.5 * sixth_0, fine_log_tail(t * t), FMA(lost, FMA(z, z, z), lost));
    pair log = normal(ordered_plus(scaled((pair){short_ln2_0, short_ln2_1}, parts.low + doublings), series));
    pair total = product(log, pair_of(y));
    exponent e = in_doublings(at_least(at_most(total.high, EXP_LIMIT), -EXP_LIMIT));
    e.rest.low += ABS(total.high) < EXP_LIMIT ? total.low : 0;
    return times_two_to(small_exp(e.rest), e.doublings);
}
#else
INLINE float plain_powerf(float x, float y) { return plain_power(x, y); }
/* Double precision has digits to spare, so it needs no pairs. */
INLINE float positive_powerf(float x, float doublings, float y) {
    pair parts = mantissa_and_doublings(x);
    double t = 2 * (parts.high - 1) / (parts.high + 1);
    double log = __builtin_fma(parts.low + doublings, ln2_0, __builtin_fma(t * t * t, log_tail(t * t), t));
    exponent e = in_doublings(at_least(at_most(log * y, EXP_LIMIT), -EXP_LIMIT));
    double r = e.rest.high;
    return __builtin_fma(r * r, __builtin_fma(r, exp_tail(r), 0.5), 1 + r) * two_to(e.doublings);
}
#endif

/* Zero and infinity count as powers of two so far out that the result vanishes or overflows. */
INLINE REAL F(any_power)(REAL x, REAL y) {
    bool is_subnormal = ABS(x) < LEAST_NORMAL;
    REAL far = F(at_most)(ABS(x), 0x1p80f), doublings = F(blend)(F(mask_of)(ABS(x) < INFINITE), 0, far);
    doublings = is_subnormal ? (REAL)-54 : doublings;
    REAL size = F(positive_power)(is_subnormal ? ABS(x) * 0x1p54f : ABS(x), x == 0 ? -0x1p80f : doublings, y);
    WORD is_whole = F(mask_of)(y == F(__builtin_rint)(y)), is_even = F(mask_of)(0.5f * y == F(__builtin_rint)(0.5f * y));
    WORD is_complex = F(mask_of)((x < 0) & (x > -INFINITE)) & ~is_whole;
    return F(blend)(is_complex, NOT_A_NUMBER, F(flipped)(size, F(bits_of)(x) & is_whole & ~is_even));
}

INLINE REAL F(vector_pow)(REAL x, REAL y) {
    return F(blend)(F(mask_of)(F(is_plain_exponent)(y)), F(plain_power)(x, y), F(any_power)(x, y));
}

/* The scalar forms take any argument. A loop that uses a vector form first looks for hard ones. */
#define SCALAR(name) HELPER REAL F(scalar_##name)(REAL x) { return F(vector_##name)(x); }
SCALAR(exp2) SCALAR(expm1) SCALAR(log2) SCALAR(log10) SCALAR(log1p)
SCALAR(sinh) SCALAR(cosh) SCALAR(tanh) SCALAR(asinh) SCALAR(acosh) SCALAR(atanh)
SCALAR(asin) SCALAR(acos) SCALAR(atan)
/* In one call, which the compiler shares between a sine and a cosine of one angle. */
HELPER __attribute__((const, noinline)) REAL _Complex F(on_circle)(REAL x) {
    return __builtin_complex(F(vector_cos)(x), F(vector_sin)(x));
}
INLINE REAL F(scalar_sin)(REAL x) { return UNLIKELY(F(is_huge_angle)(x)) ? __builtin_sin(x) : __imag__ F(on_circle)(x); }
INLINE REAL F(scalar_cos)(REAL x) { return UNLIKELY(F(is_huge_angle)(x)) ? __builtin_cos(x) : __real__ F(on_circle)(x); }
HELPER REAL F(scalar_tan)(REAL x) { return UNLIKELY(F(is_huge_angle)(x)) ? __builtin_tan(x) : F(vector_tan)(x); }
/* These two are common in recurrences, where a branch has less latency than a selection. */
HELPER REAL F(scalar_exp)(REAL x) {
    if (UNLIKELY(!(ABS(x) < 0.75f * EXP_LIMIT))) return F(vector_exp)(x);
    F(exponent) e = F(in_doublings)(x);
    return F(small_exp)(e.rest) * F(two_to)(e.doublings);
}
HELPER REAL F(scalar_log)(REAL x) {
    if (UNLIKELY(!(x >= LEAST_NORMAL && x < INFINITE))) return F(vector_log)(x);
    PAIR parts = F(mantissa_and_doublings)(x);
    return F(rounded)(F(log_of_parts)(F(pair_of)(parts.high - 1), parts.low));
}
HELPER REAL F(scalar_atan2)(REAL y, REAL x) { return F(vector_atan2)(y, x); }
HELPER REAL F(scalar_hypot)(REAL x, REAL y) { return F(vector_hypot)(x, y); }
HELPER __attribute__((const, noinline)) REAL F(by_logarithm)(REAL x, REAL y) {
    bool is_ordinary = x >= LEAST_NORMAL && x < INFINITE;
    return UNLIKELY(!is_ordinary) ? F(any_power)(x, y) : F(positive_power)(x, -0.0f, y);
}
HELPER REAL F(scalar_pow)(REAL x, REAL y) {
    if (F(is_plain_exponent)(y)) return UNLIKELY(F(is_hard_power)(x, y)) ? F(__builtin_pow)(x, y) : F(plain_power)(x, y);
    return UNLIKELY(F(is_hard_power)(1, y)) ? F(__builtin_pow)(x, y) : F(by_logarithm)(x, y);
}

#undef REAL
#undef WORD
#undef F
#undef BY_WIDTH
#undef BITS
