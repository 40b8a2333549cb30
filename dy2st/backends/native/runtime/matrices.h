/* Linear algebra on matrices that are too small to be worth a call to BLAS or LAPACK. */

#define SWAP(x, y) do { double kept = x; x = y; y = kept; } while (0)

/* The factorisations return false at a pivot that is below this, or is NaN. Rounding could then
   decide whether the matrix is singular, or the leading digits, so LAPACK must have the last word. */
INLINE double doubtful_pivot(const double *a, int n) {
    double largest = 0, total = 0;
    for (int k = 0; k < n * n; k++) {
        total += a[k];
        largest = __builtin_fabs(a[k]) > largest ? __builtin_fabs(a[k]) : largest;
    }
    return total == total && largest > 0x1p-400 && largest < 0x1p400 ? largest * 0x1p-16 : __builtin_nan("");
}

/* Elimination with row pivoting, from matrix[n][n] into a[n][n], and in place on b[n][m]. */
INLINE bool eliminate(const double *matrix, double *restrict a, double *restrict b, double *sign, int n, int m) {
    double doubtful = doubtful_pivot(matrix, n);
    __builtin_memcpy(a, matrix, n * n * sizeof *a);
    *sign = 1;
    for (int k = 0; k < n; k++) {
        int p = k;
        for (int i = k + 1; i < n; i++)
            if (__builtin_fabs(a[i * n + k]) > __builtin_fabs(a[p * n + k])) p = i;
        if (!(__builtin_fabs(a[p * n + k]) > doubtful)) return false;
        if (p != k) {
            *sign = -*sign;
            for (int j = 0; j < n; j++) SWAP(a[k * n + j], a[p * n + j]);
            for (int j = 0; j < m; j++) SWAP(b[k * m + j], b[p * m + j]);
        }
        double inverse = 1 / a[k * n + k];
        for (int i = k + 1; i < n; i++) {
            double factor = a[i * n + k] * inverse;
            for (int j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
            for (int j = 0; j < m; j++) b[i * m + j] -= factor * b[k * m + j];
        }
    }
    return true;
}

/* Each of these takes the operands and the sizes of the NumPy loop that it stands in for. */
INLINE bool small_solve(const double *matrix, const double *right, double *restrict x, int n, int m) {
    double a[n * n], sign;
    __builtin_memcpy(x, right, n * m * sizeof *x);
    if (!eliminate(matrix, a, x, &sign, n, m)) return false;
    for (int i = n - 1; i >= 0; i--)
        for (int j = 0; j < m; j++) {
            double rest = x[i * m + j];
            for (int k = i + 1; k < n; k++) rest -= a[i * n + k] * x[k * m + j];
            x[i * m + j] = rest / a[i * n + i];
        }
    return true;
}

INLINE bool small_cholesky(const double *a, double *restrict lower, int n) {
    double doubtful = doubtful_pivot(a, n);
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double rest = a[i * n + j];
            for (int k = 0; k < j && j <= i; k++) rest -= lower[i * n + k] * lower[j * n + k];
            if (i == j && !(rest > doubtful)) return false;
            lower[i * n + j] = j > i ? 0 : j < i ? rest / lower[j * n + j] : __builtin_sqrt(rest);
        }
    return true;
}

/* Trusted pivots are alike in size, so their product overflows only if the determinant does. */
INLINE bool small_det(const double *matrix, double *determinant, int n) {
    double a[n * n];
    if (!eliminate(matrix, a, NULL, determinant, n, 0)) return false;
    for (int i = 0; i < n; i++) *determinant *= a[i * n + i];
    return true;
}

INLINE bool small_slogdet(const double *matrix, double *sign, double *logarithm, int n) {
    double a[n * n];
    if (!eliminate(matrix, a, NULL, sign, n, 0)) return false;
    *logarithm = 0;
    for (int i = 0; i < n; i++) {
        if (a[i * n + i] < 0) *sign = -*sign;
        *logarithm += __builtin_log(__builtin_fabs(a[i * n + i]));
    }
    return true;
}

#define TIMES(a, b) ((a) * (b))
#define DEFINE_PRODUCT(name, T, MULTIPLY, ROWS, INNER, COLUMNS, A_ROW, A_STEP, B_ROW, B_STEP)  \
    static LIGHT __attribute__((noinline)) void name(                                          \
        const T *a, const T *b, T *restrict c,                                                 \
        int64_t a_row, int64_t a_step, int64_t b_row, int64_t b_step) {                        \
        OUTER for (int64_t i = 0; i < ROWS; i++) {                                             \
            T row[COLUMNS] = {0};                                                              \
            EACH(k, INNER) EACH(j, COLUMNS)                                                    \
                row[j] += MULTIPLY(a[i * A_ROW + k * A_STEP], b[k * B_ROW + j * B_STEP]);      \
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

/* A product by tiles, of ROWS by VECTORS vectors, that stay in registers. Like BLAS, it may fuse
   each multiplication with its addition. */
#if defined(__clang__)
#define CONTRACTED
#define CONTRACT_HERE _Pragma("clang fp contract(on)")
#else
#define CONTRACTED __attribute__((optimize("fp-contract=fast")))
#define CONTRACT_HERE
#endif
/* GCC would else load a vector again for each row. */
#ifdef __AVX__
#define IN_A_REGISTER(vector) __asm__("" : "+v"(vector))
#else
#define IN_A_REGISTER(vector)
#endif
/* It fills rows [low, high) of c, which are at least ROWS. The last tile along each axis moves back
   to fit, and so recomputes a little. */
#define DEFINE_TILES(name, T, BYTES, ROWS, VECTORS, INNER, COLUMNS, C_ROW)                     \
    static __attribute__((noinline)) CONTRACTED void name(                                     \
        const T *a, const T *b, T *c, int64_t a_row, int64_t a_step, int64_t b_row,            \
        int64_t low, int64_t high) {                                                           \
        CONTRACT_HERE                                                                          \
        typedef T vector __attribute__((vector_size(BYTES), aligned(sizeof(T)), may_alias));   \
        enum { WIDTH = VECTORS * sizeof(vector) / sizeof(T) };                                 \
        for (int64_t column = 0; column < COLUMNS; column += WIDTH) {                          \
            int64_t left = column < COLUMNS - WIDTH ? column : COLUMNS - WIDTH;                \
            for (int64_t row = low; row < high; row += ROWS) {                                 \
                int64_t top = row < high - ROWS ? row : high - ROWS;                           \
                const T *x = a + top * a_row, *y = b + left;                                   \
                vector total[ROWS][VECTORS];                                                   \
                EACH(i, ROWS) EACH(j, VECTORS) total[i][j] = (vector){0};                      \
                for (int64_t k = 0; k < INNER; k++, x += a_step, y += b_row) {                 \
                    vector line[VECTORS];                                                      \
                    EACH(j, VECTORS) {                                                         \
                        vector loaded = ((const vector *)y)[j];                                \
                        IN_A_REGISTER(loaded);                                                 \
                        line[j] = loaded;                                                      \
                    }                                                                          \
                    EACH(i, ROWS) EACH(j, VECTORS) total[i][j] += x[i * a_row] * line[j];      \
                }                                                                              \
                EACH(i, ROWS) EACH(j, VECTORS)                                                 \
                    ((vector *)(c + (top + i) * C_ROW + left))[j] = total[i][j];               \
            }                                                                                  \
        }                                                                                      \
    }
/* A larger product, by panels: each is one tile's width of b, copied so that it stays in the cache.
   A piece of work is one panel for one band of rows. The last panel takes the odd columns too. */
#if defined(__AVX2__) && defined(__FMA__)
#define PANELS_PAY HAS_THE_CORES
#else
#define PANELS_PAY false
#endif
#define DEFINE_PANELS(name, T, BYTES, ROWS, VECTORS, INNER, COLUMNS, HEIGHT, BANDS)            \
    enum {                                                                                     \
        name##_width = VECTORS * BYTES / sizeof(T),                                            \
        name##_pieces = COLUMNS / name##_width * BANDS,                                        \
        name##_chunks = name##_pieces < DY_MAX_CHUNKS ? name##_pieces : DY_MAX_CHUNKS          \
    };                                                                                         \
    DEFINE_TILES(name##_tiles, T, BYTES, ROWS, VECTORS, INNER, name##_width, COLUMNS)          \
    static __attribute__((noinline)) void name(                                                \
        dy_context *ctx, const T *a, const T *b, T *c, int64_t a_row, int64_t a_step,          \
        int64_t b_row, int64_t b_step, int64_t low, int64_t high) {                            \
        enum { WIDTH = name##_width, PANELS = COLUMNS / WIDTH, FEW = 32 / sizeof(T) };         \
        T *restrict panel = ctx->allocate(ctx, INNER * WIDTH * sizeof(T));                     \
        for (int64_t piece = low; piece < high; piece++) {                                     \
            int64_t band = piece / PANELS, column = piece % PANELS * WIDTH;                    \
            int64_t end = column + 2 * WIDTH > COLUMNS ? COLUMNS : column + WIDTH;             \
            for (; column < end; column += WIDTH) {                                            \
                int64_t left = column < COLUMNS - WIDTH ? column : COLUMNS - WIDTH;            \
                const T *from = b + left * b_step;                                             \
                if (b_step == 1)                                                               \
                    for (int64_t k = 0; k < INNER; k++)                                        \
                        __builtin_memcpy(panel + k * WIDTH, from + k * b_row, sizeof(T[WIDTH]));\
                else                                                                           \
                    for (int64_t j = 0; j < WIDTH; j += FEW)                                   \
                        for (int64_t k = 0; k < INNER; k++) EACH(i, FEW)                       \
                            panel[k * WIDTH + j + i] = from[k * b_row + (j + i) * b_step];     \
                name##_tiles(a, panel, c + left, a_row, a_step, WIDTH,                         \
                             band * HEIGHT / BANDS, (band + 1) * HEIGHT / BANDS);              \
            }                                                                                  \
        }                                                                                      \
        ctx->release(ctx, panel);                                                              \
    }
#define EACH(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < count; i++)
