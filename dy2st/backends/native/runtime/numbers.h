/* Arithmetic on single numbers, where C's own is not what NumPy and Python do. */

/* Our elementary functions need a fused multiply-add. Without one, NumPy too uses the C library's. */
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA) || defined(__FP_FAST_FMA)
#define BITS 64
#include "elementary.h"
#define BITS 32
#include "elementary.h"
#define ELEMENTARY(form, name) form##_##name
#define DOUBT(test) test
#define BLEND(suffix, test, a, b) blend##suffix(mask_of##suffix(test), a, b)
#else
#define ELEMENTARY(form, name) __builtin_##name
#define DOUBT(test) true
#define BLEND(suffix, test, a, b) ((test) ? (a) : (b))
#endif

/* One of NumPy's own loops, on one number. */
#define BY_NUMPY(loop, T, x) ({                                                                     \
    T operands[2] = {x};                                                                            \
    loop.function((char *[]){(char *)operands, (char *)(operands + 1)}, (intptr_t[]){1},            \
                  (intptr_t[]){sizeof(T), sizeof(T)}, loop.data);                                   \
    operands[1];                                                                                    \
})

/* A float16 is held as its bits. Its exponent is that of a float, less 112. */
INLINE float from_half(uint16_t half) {
    union { uint32_t bits; float number; } wide = {(uint32_t)(half & 0x7fff) << 13};
    if ((half & 0x7c00) == 0x7c00) wide.bits |= 0x7f800000;
    else wide.number *= 0x1p112f;
    return half & 0x8000 ? -wide.number : wide.number;
}
INLINE uint16_t to_half(double x) {
    union { double number; int64_t bits; } given = {x}, size = {__builtin_fabs(x)}, scale;
    int64_t exponent = size.number < 0x1p-14 ? -14 : (size.bits >> 52) - 1023;
    uint16_t sign = given.bits < 0 ? 0x8000 : 0;
    if (!(size.number < 65520)) return sign | (x != x ? 0x7e00 : 0x7c00);
    scale.bits = (1023 + 10 - exponent) << 52;
    return sign | (((exponent + 14) << 10) + (int)__builtin_rint(size.number * scale.number));
}

/* Division as NumPy does it: rounding down, and never trapping. */
INLINE int64_t floor_divide_i(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return b ? -a : 0;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
INLINE int64_t remainder_i(int64_t a, int64_t b) {
    if (b == 0 || b == -1) return 0;
    return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}
INLINE int64_t multiply_modulo(int64_t a, int64_t b, int64_t addend, int64_t modulus) {
    __int128 whole = (__int128)a * b + addend;
    if (__builtin_expect(whole == (int64_t)whole, 1) || !modulus) return remainder_i(whole, modulus);
    int64_t rest = whole % modulus;
    return rest + (rest != 0 && (rest < 0) != (modulus < 0) ? modulus : 0);
}
/* The quotient gets at least 63 bits, of which the last says whether anything was left over. */
HELPER double divide_wide_integers(int64_t a, int64_t b) {
    uint64_t top = a < 0 ? -(uint64_t)a : a, bottom = b < 0 ? -(uint64_t)b : b;
    int shift = 64 + __builtin_clzll(top);
    unsigned __int128 scaled = (unsigned __int128)top << shift;
    double size = __builtin_ldexp(scaled / bottom | (scaled % bottom != 0), -shift);
    return (a < 0) != (b < 0) ? -size : size;
}
INLINE double divide_integers(int64_t a, int64_t b) {
    bool are_floats = !((((uint64_t)a + (1ULL << 53)) | ((uint64_t)b + (1ULL << 53))) >> 54);
    return __builtin_expect(are_floats, 1) || !a || !b ? (double)a / b : divide_wide_integers(a, b);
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

/* GCC turns (double)(int64_t)x into trunc(x), which is -0.0 where the integer is 0. */
#define UNSIGNED_ZERO(x) (((x) > -1) & ((x) <= 0) ? 0 : (x))

/* C leaves a float that is out of range undefined. NumPy gets what the processor's conversion
   gives, and narrows that. On x86 it is the least integer, and on ARM the nearest. */
#if defined(__x86_64__)
#define IN_VECTORS(bits, x) \
    (int##bits##_t)(((x) > INT##bits##_MIN) & ((x) < -(__typeof__(x))INT##bits##_MIN) ? UNSIGNED_ZERO(x) : INT##bits##_MIN)
#define TRUNCATED(bits, x) TRUNCATED_##bits(x)
#define TRUNCATED_32(x) IN_VECTORS(32, x)
#if defined(__AVX512DQ__)
#define TRUNCATED_64(x) IN_VECTORS(64, x)
#else /* no vector has this conversion, so the instruction itself is quickest */
#define TRUNCATED_64(x) (int64_t)__builtin_ia32_cvttsd2si64((double __attribute__((vector_size(16)))){x, 0})
#endif
#define TO_INTEGER(T, x) (T)_Generic((T)0,                                                         \
    uint64_t: (x) >= 0x1p63f ? TRUNCATED(64, (x) - 0x1p63f) ^ INT64_MIN : TRUNCATED(64, x),        \
    int64_t: TRUNCATED(64, x), uint32_t: TRUNCATED(64, x), default: TRUNCATED(32, x))
#else
#define SATURATED(T, least, most, x) \
    ((x) >= (most) ? (most) : (x) <= (least) ? (least) : (x) == (x) ? (T)UNSIGNED_ZERO(x) : 0)
#define SIGNED_32(x) SATURATED(int32_t, INT32_MIN, INT32_MAX, x)
#define UNSIGNED_32(x) SATURATED(uint32_t, 0, UINT32_MAX, x)
/* NumPy's own builds take a float to uint16 by way of int32, and a double by way of uint32. */
#define TO_INTEGER(T, x) (T)_Generic((T)0,                                                         \
    uint64_t: SATURATED(uint64_t, 0, UINT64_MAX, x), int64_t: SATURATED(int64_t, INT64_MIN, INT64_MAX, x), \
    uint32_t: UNSIGNED_32(x), uint16_t: sizeof(x) == 4 ? SIGNED_32(x) : UNSIGNED_32(x),            \
    uint8_t: UNSIGNED_32(x), default: SIGNED_32(x))
#endif

/* Before AVX-512 there is no instruction for this. Each half is exact, so the sum rounds once. */
INLINE double vector_to_double(int64_t x) {
    union { uint64_t bits; double real; } high = {(uint64_t)x >> 32 ^ 0x4530000080000000}, low = {x & 0xffffffff | 0x4330000000000000};
    return (high.real - (0x1p84 + 0x1p63 + 0x1p52)) + low.real;
}

#define FLOAT_HELPERS(T, f)                                                             \
    /* A remainder is exact, so one fused step gives it, once the quotient is right. */ \
    INLINE bool is_hard_quotient##f(T a, T b) {                                         \
        T most = __builtin_fabs##f(b) * (sizeof(T) == 4 ? 0x1p22f : 0x1p51f);           \
        return !((__builtin_fabs##f(a) < most) & (most < __builtin_inf##f()));          \
    }                                                                                   \
    INLINE T vector_fmod_f##f(T a, T b) {                                               \
        T top = __builtin_fabs##f(a), bottom = __builtin_fabs##f(b);                    \
        T whole = __builtin_trunc##f(top / bottom), fewer = whole - 1;                  \
        whole = __builtin_fma##f(-whole, bottom, top) < 0 ? fewer : whole;              \
        return __builtin_copysign##f(__builtin_fma##f(-whole, bottom, top), a);         \
    }                                                                                   \
    INLINE T fmod_f##f(T a, T b) {                                                      \
        bool is_hard = DOUBT(is_hard_quotient##f(a, b));                                \
        return is_hard ? __builtin_fmod##f(a, b) : vector_fmod_f##f(a, b);              \
    }                                                                                   \
    /* From C's remainder, which has the sign of a, to NumPy's, which has that of b. */ \
    INLINE bool has_other_sign##f(T rest, T b) { return rest * __builtin_copysign##f(1, b) < 0; } \
    INLINE T floored_rest##f(T rest, T b) {                                             \
        T wrapped = rest + b;                                                           \
        return __builtin_copysign##f(has_other_sign##f(rest, b) ? wrapped : rest, b);   \
    }                                                                                   \
    INLINE T floored_ratio##f(T rest, T a, T b) {                                       \
        T ratio = (a - rest) / b - (has_other_sign##f(rest, b) ? (T)1 : 0);             \
        T whole = __builtin_floor##f(ratio), next = whole + 1;                          \
        whole = ratio - whole > (T)0.5 ? next : whole;                                  \
        return __builtin_copysign##f(whole, a * __builtin_copysign##f(1, b));           \
    }                                                                                   \
    HELPER T remainder_f##f(T a, T b) { return floored_rest##f(fmod_f##f(a, b), b); }   \
    HELPER T floor_divide_f##f(T a, T b) { return b == 0 ? a / b : floored_ratio##f(fmod_f##f(a, b), a, b); } \
    INLINE T vector_remainder_f##f(T a, T b) { return floored_rest##f(vector_fmod_f##f(a, b), b); } \
    INLINE T vector_floor_divide_f##f(T a, T b) { return floored_ratio##f(vector_fmod_f##f(a, b), a, b); } \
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
        if (c == 0 && d == 0) return __builtin_complex(a / 0.0f, b / 0.0f);             \
        bool is_flat = __builtin_fabs##f(c) >= __builtin_fabs##f(d);                    \
        T ratio = is_flat ? d / c : c / d;                                              \
        T size = 1 / (is_flat ? c + d * ratio : d + c * ratio);                         \
        if (is_flat) return __builtin_complex((a + b * ratio) * size, (b - a * ratio) * size);\
        return __builtin_complex((a * ratio + b) * size, (b * ratio - a) * size);       \
    }                                                                                   \
    INLINE T squared_c##f(T _Complex z) { return __real__ z * __real__ z + __imag__ z * __imag__ z; } \
    INLINE T vector_absolute_c##f(T _Complex z) { return __builtin_sqrt##f(squared_c##f(z)); } \
    INLINE bool is_extreme_c##f(T _Complex z) {                                         \
        bool is_moderate = (squared_c##f(z) > (T)1e-30) & (squared_c##f(z) < (T)1e30);  \
        return !is_moderate & ((__real__ z != 0) | (__imag__ z != 0));                  \
    }                                                                                   \
    INLINE T absolute_c##f(T _Complex z) {                                              \
        return is_extreme_c##f(z) ? __builtin_cabs##f(z) : vector_absolute_c##f(z);     \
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
