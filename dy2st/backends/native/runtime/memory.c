/* The memory of one call. Freed blocks wait in lists by size, so a steady loop never calls malloc,
   and live ones are linked, so that a failure can free them all. */

#define SIZE_CLASSES 256
#define HEADER 64
#define KEPT_BYTES ((int64_t)256 << 20)
#define HUGE_BYTES ((int64_t)4 << 20)

typedef struct block {
    struct block *next, *previous;
    int64_t capacity;
    int size_class;
} block;

typedef struct {
    block live, *spare[SIZE_CLASSES];
    int64_t spare_bytes;
} arena;

static block *block_of(void *data) { return (block *)((char *)data - HEADER); }

static void unlink_block(block *b) {
    b->previous->next = b->next;
    b->next->previous = b->previous;
}

static void arena_shrink(arena *a, int64_t limit) {
    for (int size_class = SIZE_CLASSES - 1; size_class >= 0 && a->spare_bytes > limit; size_class--)
        for (block *b; a->spare_bytes > limit && (b = a->spare[size_class]); free(b)) {
            a->spare[size_class] = b->next;
            a->spare_bytes -= b->capacity;
        }
}

static void *arena_take(arena *a, int64_t bytes) {
    if (bytes < 0 || bytes > (int64_t)1 << 47) return NULL;
    /* Four classes for each power of two. */
    int64_t last = bytes > 256 ? bytes - 1 : 255;
    int shift = 61 - __builtin_clzll(last), size_class = 4 * shift + (int)(last >> shift & 3);
    block *b = a->spare[size_class];
    if (b) {
        a->spare[size_class] = b->next;
        a->spare_bytes -= b->capacity;
    } else {
        int64_t capacity = ((last >> shift) + 1) << shift;
        arena_shrink(a, KEPT_BYTES);
        if (posix_memalign((void **)&b, HEADER, HEADER + capacity)) return NULL;
#ifdef MADV_HUGEPAGE
        if (capacity >= HUGE_BYTES)
            madvise((void *)(((uintptr_t)b | 4095) + 1), capacity - 4096, MADV_HUGEPAGE);
#endif
        b->capacity = capacity;
        b->size_class = size_class;
    }
    *b = (block){a->live.next, &a->live, b->capacity, b->size_class};
    b->next->previous = b;
    a->live.next = b;
    UNPOISON((char *)b + HEADER, bytes);
    POISON((char *)b + HEADER + bytes, b->capacity - bytes);
    return (char *)b + HEADER;
}

static void arena_keep(arena *a, block *b) {
    POISON((char *)b + HEADER, b->capacity);
    b->next = a->spare[b->size_class];
    a->spare[b->size_class] = b;
    a->spare_bytes += b->capacity;
}

static void arena_give(arena *a, void *data) {
    unlink_block(block_of(data));
    arena_keep(a, block_of(data));
}

static void arena_reset(arena *a) {
    while (a->live.next != &a->live) arena_give(a, (char *)a->live.next + HEADER);
    if (a->spare_bytes > KEPT_BYTES) arena_shrink(a, KEPT_BYTES);
}
