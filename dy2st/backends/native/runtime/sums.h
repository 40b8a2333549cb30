/* Sums in NumPy's order, of terms of type TERM, which are one or two floats of type PART.

   NumPy halves a run until a piece has at most 128 floats, and adds that in eight lanes. A long run
   is never stored here: its terms come a few at a time, and each block of the tree is added up when
   it is complete. Every name starts with SUM, so that this can be included once for each type. */

#define OF(name) JOINED(SUM, name)
#define GROUP (int64_t)(8 * sizeof(PART) / sizeof(TERM))
#define LEFT_HALF(count) (((count) >> 1) & -GROUP)
#define BLOCK 1024

INLINE TERM OF(leaf)(const TERM *x, int64_t count) {
    typedef PART vector __attribute__((vector_size(4 * sizeof(PART)), aligned(sizeof(PART)), may_alias));
    TERM total = 0;
    int64_t k = 0;
    if (count >= GROUP) {
        vector a = ((const vector *)x)[0], b = ((const vector *)x)[1];
        for (k = GROUP; k + GROUP <= count; k += GROUP) {
            a += ((const vector *)(x + k))[0];
            b += ((const vector *)(x + k))[1];
        }
        if (GROUP == 8) {
            vector pairs = (vector){a[0], b[0], a[2], b[2]} + (vector){a[1], b[1], a[3], b[3]};
            total = (pairs[0] + pairs[2]) + (pairs[1] + pairs[3]);
        } else {
            total = __builtin_complex((a[0] + a[2]) + (b[0] + b[2]), (a[1] + a[3]) + (b[1] + b[3]));
        }
    }
    for (; k < count; k++) total += x[k];
    return total;
}

HELPER TERM OF(tree)(const TERM *x, int64_t count);
INLINE TERM OF(of)(const TERM *x, int64_t count) { return count <= 16 * GROUP ? OF(leaf)(x, count) : OF(tree)(x, count); }
HELPER __attribute__((noinline)) TERM OF(tree)(const TERM *x, int64_t count) {
    return OF(of)(x, LEFT_HALF(count)) + OF(of)(x + LEFT_HALF(count), count - LEFT_HALF(count));
}

/* A sum under way. The tree is cut at `depth`, into blocks of at most BLOCK terms. */
typedef struct {
    /* `terms` start at `position` in the run, and their block ends after `wanted` of them. */
    int64_t count, position, block, wanted, filled;
    int depth, height;
    /* The finished subtrees that await their siblings. Each has 2^level blocks. */
    struct { TERM total; int level; } stack[128];
    /* A thread that starts within a block keeps its terms of that block for `join`. */
    int64_t head_size;
    TERM head[BLOCK];
    TERM terms[BLOCK + LANES] __attribute__((aligned(64)));
} SUM;

/* Finds the block that holds `position`. */
HELPER void OF(seek)(SUM *s) {
    int64_t position = s->position, size = s->count, block = 0;
    for (int level = 0; level < s->depth; level++) {
        int64_t left = LEFT_HALF(size), is_right = position >= left;
        block = 2 * block + is_right;
        position -= left & -is_right;
        size = left + ((size - 2 * left) & -is_right);
    }
    s->block = block;
    s->wanted = position < size ? size - position : INT64_MAX;
}

INLINE void OF(start)(SUM *s, int64_t count, int64_t position) {
    s->count = count;
    s->position = position;
    s->filled = s->height = s->depth = 0;
    s->head_size = position ? -1 : 0;
    s->wanted = INT64_MAX;
    while (count >> s->depth > BLOCK - 16) s->depth++;
    if (s->depth) OF(seek)(s);
}

HELPER void OF(push)(SUM *s, TERM total, int level) {
    for (; s->block >> level & 1 && s->height && s->stack[s->height - 1].level == level; level++)
        total = s->stack[--s->height].total + total;
    s->stack[s->height].total = total;
    s->stack[s->height++].level = level;
}

HELPER __attribute__((noinline)) void OF(end_block)(SUM *s) {
    if (s->head_size < 0) __builtin_memcpy(s->head, s->terms, (s->head_size = s->wanted) * sizeof(TERM));
    else OF(push)(s, OF(of)(s->terms, s->wanted), 0);
    __builtin_memmove(s->terms, s->terms + s->wanted, (s->filled -= s->wanted) * sizeof(TERM));
    s->position += s->wanted;
    OF(seek)(s);
}

/* Call this after writing at most LANES terms from `terms[filled]` on. */
INLINE void OF(take)(SUM *s, int64_t count) {
    for (s->filled += count; UNLIKELY(s->filled >= s->wanted);) OF(end_block)(s);
}

INLINE TERM OF(total)(const SUM *s) { return s->depth ? s->stack[0].total : OF(of)(s->terms, s->count); }

HELPER void OF(feed)(SUM *s, const TERM *terms, int64_t count) {
    __builtin_memcpy(s->terms + s->filled, terms, count * sizeof(TERM));
    OF(take)(s, count);
}

/* For terms that lie in memory already. A whole block of them is added up where it is. */
HELPER void OF(absorb)(SUM *s, const TERM *terms, int64_t count) {
    for (int64_t some; count > 0; terms += some, count -= some) {
        some = s->wanted - s->filled;
        if (s->filled || s->head_size < 0 || some > count) {
            OF(feed)(s, terms, some = some < count ? some : count);
        } else {
            OF(push)(s, OF(of)(terms, some), 0);
            s->position += some;
            OF(seek)(s);
        }
    }
}

/* The total of a run that threads have shared: the first goes on as if it had done the rest. */
HELPER TERM OF(join)(SUM *s, int64_t chunks) {
    for (const SUM *next = s + 1; next < s + chunks; next++) {
        if (next->head_size > 0) {
            OF(feed)(s, next->head, next->head_size);
            for (int k = 0; k < next->height; k++) {
                OF(push)(s, next->stack[k].total, next->stack[k].level);
                s->block += (int64_t)1 << next->stack[k].level;
            }
            s->position = next->position;
            OF(seek)(s);
        }
        OF(feed)(s, next->terms, next->filled);
    }
    return OF(total)(s);
}

#undef SUM
#undef TERM
#undef PART
