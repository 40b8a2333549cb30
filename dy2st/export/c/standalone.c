/* The runtime of an exported function: its memory, its errors, and what NumPy would have done. */

#define DY_HEADER 64

typedef struct dy_block {
    struct dy_block *next, *previous;
    int64_t capacity;
} dy_block;

/* Where a result goes. A negative size ends a list of them. */
typedef struct {
    void *data;
    int64_t bytes;
    int rank;
} dy_target;

typedef struct {
    dy_context context;
    const dy_target *targets;
    dy_block live;
    int code;
    jmp_buf escape;
} dy_call;

static __attribute__((noreturn)) void dy_fail(dy_context *context, int code, const dy_word *unused) {
    ((dy_call *)context)->code = code;
    longjmp(((dy_call *)context)->escape, 1);
}

static void *dy_allocate(dy_context *context, int64_t bytes) {
    dy_block *live = &((dy_call *)context)->live, *block = NULL;
    if (bytes >= 0 && (uint64_t)bytes < PTRDIFF_MAX / 2)
        block = aligned_alloc(DY_HEADER, (bytes / DY_HEADER + 2) * DY_HEADER);
    if (!block) dy_fail(context, 1, NULL);
    *block = (dy_block){live->next, live, bytes};
    live->next = block->next->previous = block;
    return (char *)block + DY_HEADER;
}

static void dy_release(dy_context *context, void *data) {
    if (!data) return;
    dy_block *block = (dy_block *)((char *)data - DY_HEADER);
    block->previous->next = block->next;
    block->next->previous = block->previous;
    free(block);
}

static void *dy_reallocate(dy_context *context, void *data, int64_t used, int64_t bytes) {
    if (bytes <= ((dy_block *)((char *)data - DY_HEADER))->capacity) return data;
    void *moved = dy_allocate(context, bytes < 2 * used ? 2 * used : bytes);
    __builtin_memcpy(moved, data, used < bytes ? used : bytes);
    dy_release(context, data);
    return moved;
}

static void dy_finish(dy_context *context, const dy_word *words) {
    for (const dy_target *it = ((dy_call *)context)->targets; it->bytes >= 0; words += 1 + it++->rank)
        if (it->bytes) __builtin_memmove(it->data, it->rank ? words->p : (const void *)words, it->bytes);
}

static void dy_refuel(dy_context *context) { context->fuel = INT64_MAX; }

static void dy_in_turn(dy_context *context, dy_kernel *kernel, const dy_word *args, int64_t rows, int64_t chunks) {
    for (int64_t k = 0; k < chunks; k++) kernel(context, args, rows * k / chunks, rows * (k + 1) / chunks, k);
}

/* The loops that stand in for NumPy's. Their operands are in C order, but for a product's. */

#define ROOT_LOOP(NAME, T, ROOT)                                                          \
    static void NAME(char **args, const intptr_t *n, const intptr_t *steps, void *data) { \
        for (intptr_t i = 0; i < n[0]; i++)                                               \
            *(T *)(args[1] + i * steps[1]) = __builtin_##ROOT(*(T *)(args[0] + i * steps[0])); \
    }

#define PRODUCT_LOOP(NAME, T)                                                                      \
    static void NAME(char **args, const intptr_t *n, const intptr_t *steps, void *data) {          \
        for (intptr_t i = 0; i < n[1]; i++) {                                                      \
            char *row = args[2] + i * steps[7];                                                    \
            for (intptr_t j = 0; j < n[3]; j++) *(T *)(row + j * steps[8]) = 0;                    \
            for (intptr_t k = 0; k < n[2]; k++) {                                                  \
                T left = *(T *)(args[0] + i * steps[3] + k * steps[4]);                            \
                char *right = args[1] + k * steps[5];                                              \
                for (intptr_t j = 0; j < n[3]; j++)                                                \
                    *(T *)(row + j * steps[8]) += left * *(T *)(right + j * steps[6]);             \
            }                                                                                      \
        }                                                                                          \
    }

typedef struct {
    dy_context *context;
    bool has_failed;
} dy_attempt;

/* Gaussian elimination with partial pivoting, on a copy of the matrix. It solves for the `m` columns
   of `x` in place, and gives the determinant as a fraction and an exponent of 2. */
static double dy_eliminate(dy_attempt *attempt, const double *matrix, double *x, intptr_t n, intptr_t m, int *exponent) {
    double *a = __builtin_memcpy(dy_allocate(attempt->context, 8 * n * n), matrix, 8 * n * n), fraction = 1, held;
    int shift;
    *exponent = 0;
    for (intptr_t k = 0; k < n && fraction != 0; k++) {
        intptr_t pivot = k;
        for (intptr_t i = k + 1; i < n; i++)
            if (__builtin_fabs(a[i * n + k]) > __builtin_fabs(a[pivot * n + k])) pivot = i;
        for (intptr_t j = 0; j < n; j++) held = a[k * n + j], a[k * n + j] = a[pivot * n + j], a[pivot * n + j] = held;
        for (intptr_t j = 0; j < m; j++) held = x[k * m + j], x[k * m + j] = x[pivot * m + j], x[pivot * m + j] = held;
        fraction = __builtin_frexp(fraction * (pivot == k ? 1 : -1) * a[k * n + k], &shift);
        *exponent += shift;
        for (intptr_t i = k + 1; i < n && fraction != 0; i++) {
            double factor = a[i * n + k] / a[k * n + k];
            for (intptr_t j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
            for (intptr_t j = 0; j < m; j++) x[i * m + j] -= factor * x[k * m + j];
        }
    }
    for (intptr_t i = n - 1; i >= 0 && fraction != 0; i--)
        for (intptr_t j = 0; j < m; j++) {
            for (intptr_t k = i + 1; k < n; k++) x[i * m + j] -= a[i * n + k] * x[k * m + j];
            x[i * m + j] /= a[i * n + i];
        }
    dy_release(attempt->context, a);
    return fraction;
}

#define OPERAND(k) ((double *)(args[k] + item * steps[k]))
#define FOR_EACH_MATRIX(NAME, ...)                                                           \
    static void NAME(char **args, const intptr_t *sizes, const intptr_t *steps, void *data) { \
        int exponent;                                                                        \
        for (intptr_t item = 0, n = sizes[1]; item < sizes[0]; item++) { __VA_ARGS__ }       \
    }

FOR_EACH_MATRIX(dy_solve,
    __builtin_memcpy(OPERAND(2), OPERAND(1), 8 * n * sizes[2]);
    ((dy_attempt *)data)->has_failed |= dy_eliminate(data, OPERAND(0), OPERAND(2), n, sizes[2], &exponent) == 0;)

FOR_EACH_MATRIX(dy_det,
    double fraction = dy_eliminate(data, OPERAND(0), NULL, n, 0, &exponent);
    *OPERAND(1) = __builtin_ldexp(fraction, exponent) + 0;)

FOR_EACH_MATRIX(dy_slogdet,
    double fraction = dy_eliminate(data, OPERAND(0), NULL, n, 0, &exponent);
    *OPERAND(1) = fraction > 0 ? 1 : fraction < 0 ? -1 : fraction + 0;
    *OPERAND(2) = __builtin_log(2 * __builtin_fabs(fraction)) + (exponent - 1) * __builtin_log(2);)

FOR_EACH_MATRIX(dy_cholesky_lo,
    double *lower = OPERAND(1);
    for (intptr_t i = 0; i < n; i++)
        for (intptr_t j = 0; j < n; j++) {
            double rest = OPERAND(0)[i * n + j];
            for (intptr_t k = 0; k < j && j <= i; k++) rest -= lower[i * n + k] * lower[j * n + k];
            ((dy_attempt *)data)->has_failed |= i == j && rest <= 0;
            lower[i * n + j] = j > i ? 0 : j < i ? rest / lower[j * n + j] : __builtin_sqrt(rest);
        })

static bool dy_factorise(dy_context *context, const dy_loop *loop, char **args, const intptr_t *sizes, const intptr_t *steps) {
    dy_attempt attempt = {context, false};
    loop->function(args, sizes, steps, &attempt);
    return !attempt.has_failed;
}

/* By NumPy's numbers for its types. NaN comes last. */
#define BY_TYPE(DO)                                                                            \
    switch (type) {                                                                            \
    case 1: DO(int8_t); case 3: DO(int16_t); case 5: DO(int32_t); case 7: case 9: DO(int64_t); \
    case 4: DO(uint16_t); case 6: DO(uint32_t); case 8: case 10: DO(uint64_t);                 \
    case 11: DO(float); case 12: DO(double); default: DO(uint8_t);                             \
    }
#define IS_BEFORE(T) { T a = ((T *)row)[i], b = ((T *)row)[j]; return a < b || (b != b && a == a); }
#define IS_NAN(T) { T a = ((T *)row)[i], b = a; return a != b; }
#define WIDTH(T) return sizeof(T)
static bool dy_is_before(int type, void *row, int64_t i, int64_t j) { BY_TYPE(IS_BEFORE) }
static bool dy_is_nan(int type, void *row, int64_t i) { BY_TYPE(IS_NAN) }
static int dy_width(int type) { BY_TYPE(WIDTH) }

static void dy_merge_sort(int type, void *row, int64_t *order, int64_t *spare, int64_t length) {
    if (length < 2) return;
    int64_t half = length / 2, left = 0, right = half;
    dy_merge_sort(type, row, order, spare, half);
    dy_merge_sort(type, row, order + half, spare, length - half);
    __builtin_memcpy(spare, order, 8 * half);
    for (int64_t k = 0; left < half; k++)
        order[k] = right < length && dy_is_before(type, row, order[right], spare[left]) ? order[right++] : spare[left++];
}

static void dy_order_rows(dy_context *context, dy_ordering how, int type, void *data, int64_t *found, int64_t rows, int64_t length) {
    int64_t width = dy_width(type), *own = dy_allocate(context, 16 * length), *spare = own + length;
    for (int64_t r = 0; r < rows; r++) {
        char *row = (char *)data + r * length * width;
        if (how == DY_ARGMAX || how == DY_ARGMIN) {
            found[r] = 0;
            for (int64_t k = 1; k < length && !dy_is_nan(type, row, found[r]); k++)
                if (dy_is_nan(type, row, k) || (how == DY_ARGMAX ? dy_is_before(type, row, found[r], k) : dy_is_before(type, row, k, found[r])))
                    found[r] = k;
            continue;
        }
        int64_t *order = how == DY_SORT ? own : found + r * length;
        for (int64_t k = 0; k < length; k++) order[k] = k;
        dy_merge_sort(type, row, order, spare, length);
        if (how != DY_SORT) continue;
        for (int64_t k = 0; k < length; k++) __builtin_memcpy((char *)spare + k * width, row + order[k] * width, width);
        __builtin_memcpy(row, spare, length * width);
    }
    dy_release(context, own);
}

/* The call's state lives in the caller's frame, so that the long jump leaves it as it was. */
static __attribute__((noinline)) void dy_attempt_main(dy_call *call, const dy_word *inputs) {
    if (!setjmp(call->escape)) dy_main(&call->context, inputs);
}

static int dy_run(const dy_word *inputs, const dy_target *targets, void *const *constants, const dy_loop *loops) {
    dy_call call = {
        .context = {.fuel = INT64_MAX, .constants = constants, .loops = loops, .allocate = dy_allocate,
                    .reallocate = dy_reallocate, .release = dy_release, .fail = dy_fail, .factorise = dy_factorise,
                    .finish = dy_finish, .refuel = dy_refuel, .parallel = dy_in_turn, .order_rows = dy_order_rows},
        .targets = targets,
    };
    call.live.next = call.live.previous = &call.live;
    dy_attempt_main(&call, inputs);
    for (dy_block *block = call.live.next, *next; block != &call.live; block = next) next = block->next, free(block);
    return call.code;
}
