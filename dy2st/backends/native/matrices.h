/* Linear algebra on matrices that are too small to be worth a call to BLAS or LAPACK. */

#define SWAP(T, x, y) do { T kept = x; x = y; y = kept; } while (0)
#define MATRIX_HELPERS(T, f)                                                            \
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
MATRIX_HELPERS(double, )
MATRIX_HELPERS(float, f)

#define DEFINE_PRODUCT(name, T, ROWS, INNER, COLUMNS, A_ROW, A_STEP, B_ROW, B_STEP)            \
    static __attribute__((noinline)) void name(                                                \
        const T *a, const T *b, T *restrict c,                                                 \
        int64_t a_row, int64_t a_step, int64_t b_row, int64_t b_step) {                        \
        for (int64_t i = 0; i < ROWS; i++) {                                                   \
            T row[COLUMNS] = {0};                                                              \
            EACH(k, INNER) EACH(j, COLUMNS)                                                    \
                row[j] += a[i * A_ROW + k * A_STEP] * b[k * B_ROW + j * B_STEP];               \
            EACH(j, COLUMNS) c[i * COLUMNS + j] = row[j];                                      \
        }                                                                                      \
    }

/* After a product: where that has NaN, sums again without the zeros of operand SIDE. */
#define DEFINE_MEND(name, T, SIDE)                                                             \
    static __attribute__((noinline, cold)) void name##_slowly(                                 \
        const T *a, const T *b, T *c, int64_t rows, int64_t inner, int64_t columns,            \
        int64_t a_row, int64_t a_step, int64_t b_row, int64_t b_step) {                        \
        for (int64_t n = 0; n < rows * columns; n++) {                                         \
            if (c[n] == c[n]) continue;                                                        \
            const T *row = a + n / columns * a_row, *column = b + n % columns * b_step;        \
            c[n] = 0;                                                                          \
            for (int64_t k = 0; k < inner; k++) {                                              \
                T pair[] = {row[k * a_step], column[k * b_row]};                               \
                if (pair[SIDE] != 0) c[n] += pair[0] * pair[1];                                \
            }                                                                                  \
        }                                                                                      \
    }                                                                                          \
    static inline void name(                                                                   \
        const T *a, const T *b, T *c, int64_t rows, int64_t inner, int64_t columns,            \
        int64_t a_row, int64_t a_step, int64_t b_row, int64_t b_step) {                        \
        int64_t has_nan = 0;                                                                   \
        _Pragma("omp simd reduction(|: has_nan)")                                              \
        for (int64_t n = 0; n < rows * columns; n++) has_nan |= c[n] != c[n];                  \
        if (UNLIKELY(has_nan))                                                                 \
            name##_slowly(a, b, c, rows, inner, columns, a_row, a_step, b_row, b_step);        \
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
#define EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < count; i++)
