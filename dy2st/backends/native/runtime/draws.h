/* The draws that no library exports. Each takes from its stream just what the original takes. */

INLINE dy_stream *stream_of(dy_context *ctx, void *owner, bool is_pythons) {
    return UNLIKELY(ctx->stream->owner != owner) ? ctx->borrow(ctx, owner, is_pythons) : ctx->stream;
}

/* The state of a `random.Random`: the Mersenne Twister of Matsumoto and Nishimura. */
enum { TWISTER_WORDS = 624, TWISTER_LAG = 397 };
typedef struct {
    int used;
    uint32_t words[TWISTER_WORDS];
} twister;

INLINE uint32_t twisted(uint32_t high, uint32_t low, uint32_t far) {
    return far ^ ((high & 0x80000000u) | (low & 0x7fffffffu)) >> 1 ^ (-(low & 1) & 0x9908b0dfu);
}

HELPER __attribute__((noinline)) void twist(twister *t) {
    enum { TURN = TWISTER_WORDS - TWISTER_LAG, LAST = TWISTER_WORDS - 1 };
    uint32_t *w = t->words;
#pragma omp simd safelen(64)
    for (int k = 0; k < TURN; k++) w[k] = twisted(w[k], w[k + 1], w[k + TWISTER_LAG]);
#pragma omp simd safelen(64)
    for (int k = TURN; k < LAST; k++) w[k] = twisted(w[k], w[k + 1], w[k - TURN]);
    w[LAST] = twisted(w[LAST], w[0], w[TWISTER_LAG - 1]);
    t->used = 0;
}

/* Tempers the words in both halves at once. */
INLINE uint64_t tempered(uint64_t pair) {
    pair ^= pair >> 11 & 0x001fffff001fffffu;
    pair ^= pair << 7 & 0x9d2c56809d2c5680u;
    pair ^= pair << 15 & 0xefc60000efc60000u;
    return pair ^ (pair >> 18 & 0x00003fff00003fffu);
}

INLINE uint32_t raw_word(twister *t) {
    if (UNLIKELY(t->used >= TWISTER_WORDS)) twist(t);
    return t->words[t->used++];
}

INLINE uint32_t next_word(twister *t) { return tempered(raw_word(t)); }

INLINE double python_random(twister *t) {
    int used = t->used;
    uint64_t pair;
    if (UNLIKELY(used >= TWISTER_WORDS - 1)) pair = raw_word(t), pair |= (uint64_t)raw_word(t) << 32;
    else pair = t->words[used] | (uint64_t)t->words[used + 1] << 32, t->used = used + 2;
    pair = tempered(pair);
    return (int64_t)((pair & 0xffffffe0u) << 21 | pair >> 38) * 0x1p-53;
}

INLINE uint64_t python_bits(twister *t, int count) {
    if (count <= 32) return count ? next_word(t) >> (32 - count) : 0;
    uint64_t low = next_word(t);
    return (uint64_t)(next_word(t) >> (64 - count)) << 32 | low;
}

/* A limit of 0 stands for 2**64, which takes one bit more. */
INLINE uint64_t python_below(twister *t, uint64_t limit) {
    while (UNLIKELY(!limit)) {
        uint64_t found = python_bits(t, 64);
        if (!python_bits(t, 1)) return found;
    }
    for (int count = 64 - __builtin_clzll(limit);;) {
        uint64_t found = python_bits(t, count);
        if (found < limit) return found;
    }
}

INLINE double take_spare(dy_spare *spare) {
    double value = spare->value;
    *spare = (dy_spare){0, 0};
    return value;
}

HELPER double python_gauss(twister *t, dy_spare *spare) {
    if (spare->is_there) return take_spare(spare);
    double angle = python_random(t) * 0x1.921fb54442d18p+2;
    double radius = __builtin_sqrt(-2 * __builtin_log(1 - python_random(t)));
    *spare = (dy_spare){1, __builtin_sin(angle) * radius};
    return __builtin_cos(angle) * radius;
}

INLINE double fraction(dy_bits *bits) { return bits->next_double(bits->state); }

/* Fisher and Yates's shuffle, from the far end. */
HELPER void permutation(dy_bits *bits, uint64_t (*at_most)(dy_bits *, uint64_t), int64_t *out, int64_t count) {
    for (int64_t k = 0; k < count; k++) out[k] = k;
    for (int64_t k = count - 1; k > 0; k--) {
        int64_t other = at_most(bits, k), held = out[k];
        out[k] = out[other];
        out[other] = held;
    }
}

/* `RandomState`'s own methods, which NumPy has promised never to change. */
typedef struct {
    dy_bits *bits;
    dy_spare *spare;
} legacy;

INLINE double legacy_exponential(legacy s) { return -__builtin_log(1 - fraction(s.bits)); }

/* Marsaglia's polar method. */
HELPER double legacy_normal(legacy s) {
    if (s.spare->is_there) return take_spare(s.spare);
    for (;;) {
        double x = 2 * fraction(s.bits) - 1;
        double y = 2 * fraction(s.bits) - 1, square = x * x + y * y;
        if (square >= 1 || square == 0) continue;
        double stretch = __builtin_sqrt(-2 * __builtin_log(square) / square);
        *s.spare = (dy_spare){1, stretch * x};
        return stretch * y;
    }
}

HELPER double legacy_small_gamma(legacy s, double shape) {
    for (;;) {
        double u = fraction(s.bits), bound = legacy_exponential(s);
        double tail = u <= 1 - shape ? 0 : -__builtin_log((1 - u) / shape);
        double x = __builtin_pow(u <= 1 - shape ? u : 1 - shape + shape * tail, 1 / shape);
        if (x <= bound + tail) return x;
    }
}

/* Marsaglia and Tsang's method. */
HELPER double legacy_gamma(legacy s, double shape) {
    if (shape <= 1) return shape == 1 ? legacy_exponential(s) : shape ? legacy_small_gamma(s, shape) : 0;
    for (double centre = shape - 1. / 3, width = 1 / __builtin_sqrt(9 * centre);;) {
        double z = legacy_normal(s), root = 1 + width * z, cube = root * root * root;
        if (root <= 0) continue;
        double u = fraction(s.bits);
        if (u < 1 - 0.0331 * (z * z) * (z * z)) return centre * cube;
        if (__builtin_log(u) < 0.5 * z * z + centre * (1 - cube + __builtin_log(cube))) return centre * cube;
    }
}

/* A ratio of gamma variates, or for small parameters Johnk's method. */
HELPER double legacy_beta(legacy s, double a, double b) {
    if (!(a <= 1 && b <= 1)) {
        double first = legacy_gamma(s, a);
        return first / (first + legacy_gamma(s, b));
    }
    for (;;) {
        double u = fraction(s.bits), v = fraction(s.bits);
        double x = __builtin_pow(u, 1 / a), y = __builtin_pow(v, 1 / b);
        if (x + y > 1) continue;
        if (x + y > 0) return x / (x + y);
        x = __builtin_log(u) / a, y = __builtin_log(v) / b;
        double top = x > y ? x : y;
        return __builtin_exp(x - top - __builtin_log(__builtin_exp(x - top) + __builtin_exp(y - top)));
    }
}

HELPER double legacy_t(legacy s, double freedom) {
    double z = legacy_normal(s);
    return __builtin_sqrt(freedom / 2) * z / __builtin_sqrt(legacy_gamma(s, freedom / 2));
}
