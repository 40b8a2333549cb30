/* Solves, sparse products and stencils. A macro defines each for the type T that a graph uses.
   The right-hand sides x[n][m] are overwritten with the solutions. */

#define FOR(i, low, high) for (int64_t i = (low); i < (high); i++)
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define PIVOT_SIZE(z) (__builtin_fabs(__real__(z)) + __builtin_fabs(__imag__(z)))
#define EXCHANGE(x, y) do { __typeof__(x) kept = x; x = y; y = kept; } while (0)

/* To BLAS, the matrix and the right-hand sides look transposed. */
#define DEFINE_SUBSTITUTE(name, T)                                                             \
    INLINE void name(T *restrict x, const T *a, int64_t n, int64_t m, bool lower, bool unit,   \
                     bool transposed, void *trsv, void *trsm) {                                \
        if (n * n * m > 1024) {                                                                \
            char *side = lower ? "U" : "L", *diagonal = unit ? "U" : "N";                      \
            int rows = n, columns = m, step = 1;                                               \
            T one = 1;                                                                         \
            typedef void *p;                                                                   \
            if (m == 1)                                                                        \
                ((void (*)(p, p, p, p, p, p, p, p))trsv)(                                      \
                    side, transposed ? "N" : "T", diagonal, &rows, (p)a, &rows, x, &step);     \
            else                                                                               \
                ((void (*)(p, p, p, p, p, p, p, p, p, p, p))trsm)(                             \
                    "R", side, transposed ? "T" : "N", diagonal, &columns, &rows, &one, (p)a,  \
                    &rows, x, &columns);                                                       \
            return;                                                                            \
        }                                                                                      \
        bool down = lower != transposed;                                                       \
        FOR(turn, 0, n) FOR(j, 0, m) {                                                         \
            int64_t i = down ? turn : n - 1 - turn;                                            \
            T rest = x[i * m + j];                                                             \
            FOR(k, down ? 0 : i + 1, down ? i : n)                                             \
                rest -= a[transposed ? k * n + i : i * n + k] * x[k * m + j];                  \
            x[i * m + j] = unit ? rest : rest / a[i * n + i];                                  \
        }                                                                                      \
    }

#define DEFINE_LU(name, T)                                                                     \
    HELPER void name(T *a, int32_t *pivots, int64_t *order, int n, void *getrf) {              \
        int info;                                                                              \
        if (n) ((void (*)(int *, int *, T *, int *, int *, int *))getrf)(&n, &n, a, &n, pivots, &info); \
        FOR(i, 0, n) order[i] = i, pivots[i]--;                                                \
        FOR(i, 0, n) EXCHANGE(order[i], order[pivots[i]]);                                     \
    }

/* Row j of the factors f holds column j, with room above it for what the swaps fill in. */
#define BAND(i, j) f[(j) * (count + below) + count - 1 + (i) - (j)]

/* A definite matrix needs no swaps, and is definite only if all its pivots are then positive. */
#define DEFINE_BAND_FACTORS(name, T)                                                           \
    INLINE bool name(T *restrict f, int32_t *pivots, const T *bands, int64_t n, int64_t count, \
                     int64_t below, bool definite, void *gbtrf) {                              \
        FOR(j, 0, n) FOR(k, -below, count)                                                     \
            f[j * (count + below) + below + k] = k < 0 ? 0 : bands[k * n + j];                 \
        if (below >= 32 && n && !definite) {                                                   \
            int sizes[] = {n, below, count - below - 1, count + below}, info;                  \
            ((void (*)(int *, int *, int *, int *, T *, int *, int *, int *))gbtrf)(           \
                sizes, sizes, sizes + 1, sizes + 2, f, sizes + 3, pivots, &info);              \
            FOR(i, 0, n) pivots[i]--;                                                          \
            return !info;                                                                      \
        }                                                                                      \
        bool ok = true;                                                                        \
        for (int64_t j = 0, reach = 0; j < n; j++) {                                           \
            int64_t p = j, end = LESSER(j + below + 1, n);                                     \
            FOR(i, j + 1, definite ? 0 : end)                                                  \
                if (PIVOT_SIZE(BAND(i, j)) > PIVOT_SIZE(BAND(p, j))) p = i;                    \
            pivots[j] = p;                                                                     \
            ok &= definite ? !(__real__ BAND(p, j) <= 0) : BAND(p, j) != 0;                    \
            if (p + count - below > reach) reach = LESSER(p + count - below, n);               \
            if (p != j) FOR(k, j, reach) EXCHANGE(BAND(j, k), BAND(p, k));                     \
            FOR(i, j + 1, end) BAND(i, j) /= BAND(j, j);                                       \
            FOR(k, j + 1, reach) {                                                             \
                T top = BAND(j, k);                                                            \
                if (below < 4) FOR(i, j + 1, end) BAND(i, k) -= BAND(i, j) * top;              \
                else _Pragma("omp simd") FOR(i, j + 1, end) BAND(i, k) -= BAND(i, j) * top;    \
            }                                                                                  \
        }                                                                                      \
        return ok;                                                                             \
    }

#define DEFINE_BAND_SOLVE(name, T)                                                             \
    INLINE void name(T *restrict x, const T *f, const int32_t *pivots, int64_t n, int64_t m,   \
                     int64_t count, int64_t below, bool transposed) {                          \
        FOR(j, 0, n) {                                                                         \
            if (transposed) {                                                                  \
                FOR(i, j < count ? 0 : j - count + 1, j) FOR(c, 0, m)                          \
                    x[j * m + c] -= BAND(i, j) * x[i * m + c];                                 \
                FOR(c, 0, m) x[j * m + c] /= BAND(j, j);                                       \
                continue;                                                                      \
            }                                                                                  \
            if (pivots[j] != j) FOR(c, 0, m) EXCHANGE(x[j * m + c], x[pivots[j] * m + c]);     \
            FOR(i, j + 1, LESSER(j + below + 1, n)) FOR(c, 0, m)                               \
                x[i * m + c] -= BAND(i, j) * x[j * m + c];                                     \
        }                                                                                      \
        for (int64_t j = n - 1; j >= 0; j--) {                                                 \
            if (transposed) {                                                                  \
                FOR(i, j + 1, LESSER(j + below + 1, n)) FOR(c, 0, m)                           \
                    x[j * m + c] -= BAND(i, j) * x[i * m + c];                                 \
                if (pivots[j] != j) FOR(c, 0, m) EXCHANGE(x[j * m + c], x[pivots[j] * m + c]); \
                continue;                                                                      \
            }                                                                                  \
            T inverse = 1 / BAND(j, j); /* no row has to wait for this division */             \
            if (PIVOT_SIZE(inverse) < 0x1p100) FOR(c, 0, m) x[j * m + c] *= inverse;           \
            else FOR(c, 0, m) x[j * m + c] /= BAND(j, j);                                      \
            FOR(i, j < count ? 0 : j - count + 1, j) FOR(c, 0, m)                              \
                x[i * m + c] -= BAND(i, j) * x[j * m + c];                                     \
        }                                                                                      \
    }

/* A counting sort by row, and a Shell sort of each row's columns. `room` is for a word for each
   entry, row and column. */
#define DEFINE_COMPRESS(name, T)                                                               \
    HELPER int64_t name(T *slots, T *indices, T *starts, const T *rows, const T *columns,      \
                        int64_t n, int64_t height, int64_t width, T *room) {                   \
        T *order = room, *slot_of = room + n, *ends = slot_of + width, count = 0;              \
        FOR(j, 0, width + height + 1) slot_of[j] = -(j < width);                               \
        FOR(k, 0, n) ends[rows[k] + 1]++;                                                      \
        FOR(i, 0, height) ends[i + 1] += ends[i];                                              \
        FOR(k, 0, n) order[ends[rows[k]]++] = k;                                               \
        FOR(i, 0, height) {                                                                    \
            T first = starts[i] = count, low = i ? ends[i - 1] : 0;                            \
            FOR(k, low, ends[i]) {                                                             \
                T column = indices[count] = columns[order[k]];                                 \
                count += slot_of[column] < first;                                              \
                slot_of[column] = first;                                                       \
            }                                                                                  \
            for (T gap = count - first; gap > 1;) {                                            \
                gap = gap < 16 ? 1 : gap / 3 | 1;                                              \
                FOR(k, first + gap, count)                                                     \
                    for (T j = k; j >= first + gap && indices[j - gap] > indices[j]; j -= gap) \
                        EXCHANGE(indices[j - gap], indices[j]);                                \
            }                                                                                  \
            FOR(k, first, count) slot_of[indices[k]] = k;                                      \
            FOR(k, low, ends[i]) slots[order[k]] = slot_of[columns[order[k]]];                 \
        }                                                                                      \
        return starts[height] = count;                                                         \
    }

/* Adds the product to y, in the order that SciPy does. Stops at an index that is out of range. */
#define DEFINE_SPARSE_PRODUCT(name, T, INDEX)                                                  \
    INLINE bool name(T *restrict y, const T *x, const T *data, const INDEX *indices,           \
                     const INDEX *starts, int64_t count, int64_t rows, uint64_t columns,       \
                     int64_t m, bool transposed) {                                             \
        if (starts[0] || starts[rows] != count) return false;                                  \
        for (int64_t i = 0, k = 0; i < rows; i++) {                                            \
            T total = 0;                                                                       \
            int64_t end = starts[i + 1];                                                       \
            if (UNLIKELY(end < k || end > count)) return false;                                \
            for (; k < end; k++) {                                                             \
                if (UNLIKELY((uint64_t)indices[k] >= columns)) return false;                   \
                int64_t to = transposed ? indices[k] : i, from = transposed ? i : indices[k];  \
                if (m == 1 && !transposed) total += data[k] * x[from];                         \
                else if (m == 1) y[to] += data[k] * x[from];                                   \
                else _Pragma("omp simd") FOR(c, 0, m) y[to * m + c] += data[k] * x[from * m + c]; \
            }                                                                                  \
            if (m == 1 && !transposed) y[i] = total;                                           \
        }                                                                                      \
        return true;                                                                           \
    }

/* One triangle in compressed rows, whose entries are in any order. */
#define DEFINE_SPARSE_SUBSTITUTE(name, T)                                                      \
    INLINE void name(T *restrict x, const T *data, const int32_t *indices,                     \
                     const int32_t *starts, int64_t n, int64_t m, bool lower, bool transposed) { \
        FOR(turn, 0, n) FOR(c, 0, m) {                                                         \
            int64_t i = lower != transposed ? turn : n - 1 - turn;                             \
            T rest = x[i * m + c], diagonal = 1;                                               \
            if (lower || !transposed) FOR(k, starts[i], starts[i + 1]) {                       \
                if (indices[k] == i) diagonal = data[k];                                       \
                else if (!transposed) rest -= data[k] * x[indices[k] * m + c];                 \
            }                                                                                  \
            rest /= diagonal;                                                                  \
            if (transposed) FOR(k, starts[i], starts[i + 1]) x[indices[k] * m + c] -= data[k] * rest; \
            x[i * m + c] = rest;                                                               \
        }                                                                                      \
    }

/* Adds to y[n] the weighted sums of elements of x that are `step` apart. */
#define DEFINE_STENCIL(name, T)                                                                \
    static VECTOR_KERNEL void name(T *restrict y, const T *x, const T *weights, int64_t n,     \
                                   int64_t taps, int64_t step, bool skips_zeros) {             \
        typedef __typeof__(__real__ *y) real;                                                  \
        typedef real vector __attribute__((vector_size(32), aligned(sizeof(real)), may_alias));\
        int64_t i = 0, width = 8 * sizeof(vector) / sizeof(T);                                 \
        for (; sizeof(T) == sizeof(real) && i + width <= n; i += width) {                      \
            vector total[8], *out = (vector *)(y + i);                                         \
            _Pragma("GCC unroll 8") FOR(j, 0, 8) total[j] = out[j];                            \
            FOR(k, 0, taps) if (!skips_zeros || weights[k] != 0)                               \
                _Pragma("GCC unroll 8") FOR(j, 0, 8)                                           \
                    total[j] += __real__ weights[k] * ((vector *)(x + i + k * step))[j];       \
            _Pragma("GCC unroll 8") FOR(j, 0, 8) out[j] = total[j];                            \
        }                                                                                      \
        int64_t done = step == 1 && taps >= 64 ? taps / 16 * 16 : 0;                           \
        if (done) FOR(j, i, n) { /* too few sums to fill a vector, so each is one */           \
            T total[16] = {0};                                                                 \
            for (int64_t k = 0; k < done; k += 16) _Pragma("omp simd") FOR(l, 0, 16) {         \
                T weight = weights[k + l], term = weight * x[j + k + l];                       \
                total[l] += skips_zeros && weight == 0 ? 0 : term;                             \
            }                                                                                  \
            FOR(l, 0, 16) y[j] += total[l];                                                    \
        }                                                                                      \
        FOR(k, done, taps) if (!skips_zeros || weights[k] != 0)                                \
            FOR(j, i, n) y[j] += weights[k] * x[j + k * step];                                 \
    }
