/* What generated code calls. Everything is static, so only what a graph uses is compiled. */

#define INLINE static inline __attribute__((always_inline))
#define HELPER static __attribute__((unused))
#define UNLIKELY(test) __builtin_expect(!!(test), 0)

/* GCC cannot vectorise a loop once it has moved a call under a condition, or split its paths. */
#if __GNUC__ >= 12 && !defined(__clang__)
#define VECTOR_KERNEL __attribute__((noinline, optimize("no-tree-sink", "no-thread-jumps", "no-tree-pre")))
#else
#define VECTOR_KERNEL __attribute__((noinline))
#endif

typedef float _Complex complex64;
typedef double _Complex complex128;

/* Vector forms of the C library's functions. They are declared under other names, so that the
   compiler does not merge sin and cos into sincos, which it cannot vectorise. */
#if defined(DY_LIBMVEC)
#define VECTOR(name, type, ...) \
    __attribute__((simd("notinbranch"), const, nothrow)) type vector_##name(__VA_ARGS__) __asm__(#name);
#define UNARY(name) VECTOR(name, double, double) VECTOR(name##f, float, float)
#define BINARY(name) VECTOR(name, double, double, double) VECTOR(name##f, float, float, float)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p) UNARY(cbrt)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
BINARY(pow) BINARY(atan2) BINARY(hypot)
#define VECTORISED(name) vector_##name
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
    INLINE T absolute_c##f(T _Complex z) {                                              \
        T squared = __real__ z * __real__ z + __imag__ z * __imag__ z;                  \
        bool is_safe = (squared > (T)1e-30 && squared < (T)1e30) || z == 0;             \
        return is_safe ? __builtin_sqrt##f(squared) : __builtin_cabs##f(z);             \
    }                                                                                   \
    HELPER T _Complex power_c##f(T _Complex base, T _Complex exponent) {                \
        T real = __real__ exponent;                                                     \
        if (__imag__ exponent != 0 || !(real > -100 && real < 100) || real != (int)real) \
            return __builtin_cpow##f(base, exponent);                                   \
        T _Complex result = 1;                                                          \
        for (int n = real < 0 ? -real : real; n; n >>= 1, base = multiply_c##f(base, base)) \
            if (n & 1) result = multiply_c##f(result, base);                            \
        return real < 0 ? 1 / result : result;                                          \
    }                                                                                   \
    /* Elimination with row pivoting on a[n][n] and b[n][m]. Returns the sign of the    \
       row permutation, or 0 if the matrix is singular. */                              \
    INLINE int eliminate##f(T *restrict a, T *restrict b, int n, int m) {               \
        int sign = 1;                                                                   \
        for (int k = 0; k < n; k++) {                                                   \
            int p = k;                                                                  \
            for (int i = k + 1; i < n; i++)                                             \
                if (__builtin_fabs##f(a[i * n + k]) > __builtin_fabs##f(a[p * n + k])) p = i; \
            if (a[p * n + k] == 0) return 0;                                            \
            if (p != k) {                                                               \
                sign = -sign;                                                           \
                for (int j = 0; j < n; j++) SWAP(T, a[k * n + j], a[p * n + j]);        \
                for (int j = 0; j < m; j++) SWAP(T, b[k * m + j], b[p * m + j]);        \
            }                                                                           \
            T inverse = 1 / a[k * n + k];                                               \
            for (int i = k + 1; i < n; i++) {                                           \
                T factor = a[i * n + k] * inverse;                                      \
                for (int j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];  \
                for (int j = 0; j < m; j++) b[i * m + j] -= factor * b[k * m + j];      \
            }                                                                           \
        }                                                                               \
        return sign;                                                                    \
    }                                                                                   \
    INLINE bool solve##f(T *restrict a, T *restrict b, int n, int m) {                  \
        if (!eliminate##f(a, b, n, m)) {                                                \
            for (int j = 0; j < n * m; j++) b[j] = __builtin_nan("");                   \
            return false;                                                               \
        }                                                                               \
        for (int i = n - 1; i >= 0; i--)                                                \
            for (int j = 0; j < m; j++) {                                               \
                T rest = b[i * m + j];                                                  \
                for (int k = i + 1; k < n; k++) rest -= a[i * n + k] * b[k * m + j];    \
                b[i * m + j] = rest / a[i * n + i];                                     \
            }                                                                           \
        return true;                                                                    \
    }                                                                                   \
    INLINE bool cholesky##f(T *a, int n) {                                              \
        for (int i = 0; i < n; i++)                                                     \
            for (int j = 0; j < n; j++) {                                               \
                T rest = a[i * n + j];                                                  \
                for (int k = 0; k < j && j <= i; k++) rest -= a[i * n + k] * a[j * n + k]; \
                if (i == j && rest <= 0) return false;                                  \
                a[i * n + j] = j > i ? 0 : j < i ? rest / a[j * n + j] : __builtin_sqrt##f(rest); \
            }                                                                           \
        return true;                                                                    \
    }                                                                                   \
    INLINE T determinant##f(T *a, int n) {                                              \
        T total = eliminate##f(a, NULL, n, 0);                                          \
        for (int i = 0; i < n && total != 0; i++) total *= a[i * n + i];                \
        return total;                                                                   \
    }                                                                                   \
    INLINE T log_determinant##f(T *restrict a, T *sign, int n) {                        \
        T total = 0;                                                                    \
        if (!(*sign = eliminate##f(a, NULL, n, 0))) return -__builtin_inf();            \
        for (int i = 0; i < n; i++) {                                                   \
            if (a[i * n + i] < 0) *sign = -*sign;                                       \
            total += __builtin_log##f(__builtin_fabs##f(a[i * n + i]));                 \
        }                                                                               \
        return total;                                                                   \
    }
#define SORTS_BEFORE(a, b) ((a) < (b) || ((b) != (b) && (a) == (a)))
#define SWAP(T, x, y) do { T kept = x; x = y; y = kept; } while (0)
FLOAT_HELPERS(double, )
FLOAT_HELPERS(float, f)

/* Combines n values. The compiler may reorder that for integers, and so vectorise it. */
#define DEFINE_FOLD(name, T, KIND, COMBINE)                                        \
    static inline T name(const T *x, int64_t n) {                                  \
        T a = x[0];                                                                \
        for (int64_t k = 1; k < n; k++) {                                          \
            T b = x[k];                                                            \
            a = COMBINE;                                                           \
        }                                                                          \
        return a;                                                                  \
    }

/* The same for a multiple of 64 bytes of floats, in independent lanes. NaN wins a maximum or a minimum. */
#define BLEND(mask, a, b) (__typeof__(a))(((mask) & (__typeof__(mask))(a)) | (~(mask) & (__typeof__(mask))(b)))
#define VECTOR_add(a, b) ((a) + (b))
#define VECTOR_multiply(a, b) ((a) * (b))
#define VECTOR_maximum(a, b) BLEND(((a) > (b)) | ((a) != (a)), a, b)
#define VECTOR_minimum(a, b) BLEND(((a) < (b)) | ((a) != (a)), a, b)
#define DEFINE_VECTOR_FOLD(name, T, KIND, COMBINE)                                 \
    static inline T name(const T *x, int64_t n) {                                  \
        typedef T vector __attribute__((vector_size(32), may_alias));              \
        const vector *v = (const vector *)x;                                       \
        vector even = v[0], odd = v[1];                                            \
        for (int64_t k = 2; k < n / (32 / (int64_t)sizeof(T)); k += 2) {           \
            even = VECTOR_##KIND(even, v[k]);                                      \
            odd = VECTOR_##KIND(odd, v[k + 1]);                                    \
        }                                                                          \
        even = VECTOR_##KIND(even, odd);                                           \
        T lane[16 / sizeof(T)];                                                    \
        _Pragma("GCC unroll 4") for (int l = 0; l < 16 / sizeof(T); l++) {         \
            T a = even[l], b = even[16 / sizeof(T) + l];                           \
            lane[l] = COMBINE;                                                     \
        }                                                                          \
        T a = lane[0];                                                             \
        _Pragma("GCC unroll 4") for (int l = 1; l < 16 / sizeof(T); l++) {         \
            T b = lane[l];                                                         \
            a = COMBINE;                                                           \
        }                                                                          \
        return a;                                                                  \
    }

/* A tile of a matrix product, ROWS by VECTORS vectors, that stays in registers. Like BLAS, it may
   fuse each multiplication with its addition. */
#if defined(__clang__)
#define CONTRACTED
#else
#define CONTRACTED __attribute__((optimize("fp-contract=fast")))
#endif
#define DEFINE_TILE(name, T, ROWS, VECTORS)                                                    \
    static __attribute__((noinline)) CONTRACTED void name(                                     \
        const T *a, int64_t a_row, int64_t a_step, const T *b, int64_t b_row,                  \
        T *c, int64_t c_row, int64_t inner) {                                                  \
        typedef T vector __attribute__((vector_size(32), aligned(sizeof(T)), may_alias));      \
        vector total[ROWS][VECTORS];                                                           \
        EACH(i, ROWS) EACH(j, VECTORS) total[i][j] = (vector){0};                              \
        for (int64_t k = 0; k < inner; k++, a += a_step, b += b_row)                           \
            EACH(i, ROWS) EACH(j, VECTORS) total[i][j] += a[i * a_row] * ((const vector *)b)[j]; \
        EACH(i, ROWS) EACH(j, VECTORS) ((vector *)(c + i * c_row))[j] = total[i][j];           \
    }
#define EACH(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < count; i++)

/* A size in bytes, or the largest one if that overflows, which no allocation can satisfy. */
INLINE int64_t times(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

INLINE void burn(dy_context *ctx, int64_t work) {
    if (UNLIKELY((ctx->fuel -= work) < 0)) ctx->refuel(ctx);
}

/* The number depends on the work alone, so that sums do not change with the number of threads. */
INLINE int64_t chunks_for(int64_t rows, int64_t work) {
    int64_t chunks = 1;
    while (2 * chunks <= rows && chunks < DY_MAX_CHUNKS && work >= PARALLEL_WORK * chunks * chunks)
        chunks *= 2;
    return chunks;
}

INLINE void launch(dy_context *ctx, dy_kernel *kernel, const dy_word *args, int64_t rows, int64_t chunks) {
    if (chunks > 1) ctx->parallel(ctx, kernel, args, rows, chunks);
    else kernel(ctx, args, 0, rows, 0);
}

typedef struct {
    char *base, *top, *end;
} stack;

HELPER __attribute__((noinline, cold)) void grow(dy_context *ctx, stack *s, int64_t bytes) {
    int64_t used = s->top - s->base, room = 4 * (used + bytes);
    s->base = s->base ? ctx->reallocate(ctx, s->base, used, room) : ctx->allocate(ctx, room);
    s->top = s->base + used;
    s->end = s->base + room;
}
INLINE void *push(dy_context *ctx, stack *s, int64_t bytes) {
    if (UNLIKELY(s->end - s->top < bytes)) grow(ctx, s, bytes);
    return (s->top += bytes) - bytes;
}
INLINE void *pop(stack *s, int64_t bytes) { return s->top -= bytes; }
