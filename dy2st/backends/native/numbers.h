/* Arithmetic on single numbers, where C's own is not what NumPy and Python do. */

/* Vector forms of the C library's functions. They are declared under other names, so that the
   compiler does not merge sin and cos into sincos, which it cannot vectorise. */
#if defined(DY_LIBMVEC)
#define VECTOR(name, type, ...) \
    __attribute__((simd("notinbranch"), const, nothrow)) type vector_##name(__VA_ARGS__) __asm__(#name);
#define UNARY(name) VECTOR(name, double, double) VECTOR(name##f, float, float)
#define BINARY(name) VECTOR(name, double, double, double) VECTOR(name##f, float, float, float)
UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(cbrt)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(pow) BINARY(atan2) BINARY(hypot)
#define VECTORISED(name) vector_##name
#if defined(__FMA__)
/* exp is common enough to have in line: 2^k times a Taylor series in what is left, within 2 ulp.
   The power of two is made in halves, so that overflow and underflow come out right. */
#define DEFINE_EXP(T, f, BITS, MANTISSA, BIAS, LIMIT, DEGREE, LN2_HIGH, LN2_LOW)               \
    INLINE T vector_exp##f(T x) {                                                              \
        const union { T real; BITS bits; } shifter = {(T)1.5 * ((BITS)1 << MANTISSA)};         \
        x = x > LIMIT ? LIMIT : x;                                                             \
        x = x < -LIMIT ? -LIMIT : x;                                                           \
        union { T real; BITS bits; } k = {__builtin_fma##f(x, 1.4426950408889634, shifter.real)}, half, other; \
        T whole = k.real - shifter.real, total = INVERSE_FACTORIALS[DEGREE];                   \
        T rest = __builtin_fma##f(whole, -LN2_LOW, __builtin_fma##f(whole, -LN2_HIGH, x));     \
        _Pragma("GCC unroll 16") for (int n = DEGREE - 1; n >= 0; n--)                         \
            total = __builtin_fma##f(total, rest, INVERSE_FACTORIALS[n]);                      \
        BITS exponent = k.bits - shifter.bits + 2 * BIAS;                                      \
        half.bits = exponent >> 1 << MANTISSA;                                                 \
        other.bits = (exponent - (exponent >> 1)) << MANTISSA;                                 \
        return total * half.real * other.real;                                                 \
    }
static const double INVERSE_FACTORIALS[] = {
    1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880,
    1. / 3628800, 1. / 39916800, 1. / 479001600};
DEFINE_EXP(double, , uint64_t, 52, 1023, 750., 12, 0.6931471805599453, 2.3190468138462996e-17)
DEFINE_EXP(float, f, uint32_t, 23, 127, 110.f, 7, 0.693147182f, -1.90465430e-09f)
#else
UNARY(exp)
#endif
#else
#define VECTORISED(name) __builtin_##name
#endif

/* Division as NumPy does it: rounding down, and never trapping. */
INLINE int64_t floor_divide_i(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return b ? -a : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
INLINE int64_t remainder_i(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return 0;
    return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
INLINE uint64_t power_i(uint64_t base, uint64_t exponent) {
    uint64_t result = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) result *= base;
    return result;
}
HELPER bool power_overflows(int64_t base, int64_t exponent, int64_t *result) {
    for (*result = 1; exponent > 0; exponent >>= 1) {
        if (exponent & 1 && __builtin_mul_overflow(*result, base, result)) return true;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return true;
    }
    return false;
}
INLINE bool shift_overflows(int64_t a, int64_t count, int64_t *result) {
    *result = count < 64 ? (int64_t)((uint64_t)a << count) : 0;
    return count < 64 ? *result >> count != a : a != 0;
}

/* C leaves a float that is out of range undefined. NumPy gets what the processor's conversion
   gives, and narrows that. On x86 it is the least integer. */
#if defined(__x86_64__)
#define TRUNCATED(bits, x) \
    (int##bits##_t)(((x) > INT##bits##_MIN) & ((x) < -(__typeof__(x))INT##bits##_MIN) ? (x) : INT##bits##_MIN)
#define TO_INTEGER(T, x) (T)_Generic((T)0,                                                         \
    uint64_t: (x) >= 0x1p63f ? TRUNCATED(64, (x) - 0x1p63f) ^ INT64_MIN : TRUNCATED(64, x),        \
    int64_t: TRUNCATED(64, x), uint32_t: TRUNCATED(64, x), default: TRUNCATED(32, x))
#else
#define TO_INTEGER(T, x) (T)(x)
#endif

#define FLOAT_HELPERS(T, f)                                                             \
    HELPER T remainder_f##f(T a, T b) {                                                 \
        T rest = __builtin_fmod##f(a, b);                                               \
        if (rest == 0) return __builtin_copysign##f(0, b);                              \
        return b != 0 && (b < 0) != (rest < 0) ? rest + b : rest;                       \
    }                                                                                   \
    HELPER T floor_divide_f##f(T a, T b) {                                              \
        if (b == 0) return a / b;                                                       \
        T rest = __builtin_fmod##f(a, b), ratio = (a - rest) / b;                       \
        if (rest != 0 && (b < 0) != (rest < 0)) ratio -= 1;                             \
        if (ratio == 0) return __builtin_copysign##f(0, a / b);                         \
        T whole = __builtin_floor##f(ratio);                                            \
        return ratio - whole > (T)0.5 ? whole + 1 : whole;                              \
    }                                                                                   \
    /* NumPy's plain product, which the compiler's own is not around infinities. */     \
    INLINE T _Complex multiply_c##f(T _Complex a, T _Complex b) {                       \
        T _Complex product;                                                             \
        __real__ product = __real__ a * __real__ b - __imag__ a * __imag__ b;           \
        __imag__ product = __real__ a * __imag__ b + __imag__ a * __real__ b;           \
        return product;                                                                 \
    }                                                                                   \
    /* Smith's division, as in NumPy. */                                                \
    INLINE T _Complex divide_c##f(T _Complex top, T _Complex bottom) {                  \
        T a = __real__ top, b = __imag__ top, c = __real__ bottom, d = __imag__ bottom; \
        if (c == 0 && d == 0) return __builtin_complex(a / 0, b / 0);                   \
        bool is_flat = __builtin_fabs##f(c) >= __builtin_fabs##f(d);                    \
        T ratio = is_flat ? d / c : c / d;                                              \
        T size = 1 / (is_flat ? c + d * ratio : d + c * ratio);                         \
        if (is_flat) return __builtin_complex((a + b * ratio) * size, (b - a * ratio) * size);\
        return __builtin_complex((a * ratio + b) * size, (b * ratio - a) * size);       \
    }                                                                                   \
    INLINE T absolute_c##f(T _Complex z) {                                              \
        T squared = __real__ z * __real__ z + __imag__ z * __imag__ z;                  \
        bool is_safe = (squared > (T)1e-30 && squared < (T)1e30) || z == 0;             \
        return is_safe ? __builtin_sqrt##f(squared) : __builtin_cabs##f(z);             \
    }                                                                                   \
    HELPER T _Complex power_c##f(T _Complex base, T _Complex exponent) {                \
        T real = __real__ exponent;                                                     \
        if (base == 0 && real > 0) return 0;                                            \
        if (__imag__ exponent != 0 || !(real > -100 && real < 100) || real != (int)real) \
            return __builtin_cpow##f(base, exponent);                                   \
        T _Complex result = 1;                                                          \
        for (int n = real < 0 ? -real : real; n; n >>= 1, base = multiply_c##f(base, base)) \
            if (n & 1) result = multiply_c##f(result, base);                            \
        return real < 0 ? divide_c##f(1, result) : result;                              \
    }
FLOAT_HELPERS(double, )
FLOAT_HELPERS(float, f)

/* NaN sorts last. */
#define SORTS_BEFORE(a, b) ((a) < (b) || ((b) != (b) && (a) == (a)))
