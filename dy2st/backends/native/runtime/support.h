/* What generated code calls. Everything is static, so only what a graph uses is compiled. */

/* AVX-512 pays where arithmetic is the limit. Light loops lose by its split cache lines and gathers. */
#ifndef __AVX512VBMI2__
#define HEAVY
#define LIGHT
#elif defined(__clang__)
#define HEAVY
#define LIGHT __attribute__((target("no-avx512f,tune=haswell")))
#else
#pragma GCC target("prefer-vector-width=256")
#define HEAVY __attribute__((target("prefer-vector-width=512")))
#define LIGHT
#endif

#define INLINE static inline LIGHT __attribute__((always_inline))
#define HELPER static __attribute__((unused))
#define PASTED(a, b) a##_##b
#define JOINED(a, b) PASTED(a, b)
#define ALIGNED __attribute__((aligned(32)))
#define UNLIKELY(test) __builtin_expect(!!(test), 0)

/* GCC cannot vectorise a loop once it has moved a call under a condition, or split its paths. */
#if __GNUC__ >= 12 && !defined(__clang__)
/* A short array stays in registers only if its loops are unrolled, and not turned into memcpy. */
#pragma GCC optimize("peel-loops", "no-tree-loop-distribute-patterns")
#define VECTOR_KERNEL __attribute__((noinline, optimize("no-tree-sink", "no-thread-jumps", "no-tree-pre")))
#else
#define VECTOR_KERNEL __attribute__((noinline))
#endif

/* Clang would unroll a short inner loop, and then vectorise the outer one with slow gathers. */
#if defined(__clang__)
#define ROLLED_SIMD _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#define OUTER _Pragma("clang loop vectorize(disable)")
#else
#define ROLLED_SIMD _Pragma("omp simd")
#define OUTER
#endif

typedef float _Complex complex64;
typedef double _Complex complex128;

#include "masks.h"
#include "matrices.h"
#include "numbers.h"
#include "solvers.h"

/* A size in bytes, or the largest one if that overflows, which no allocation can satisfy. */
INLINE int64_t times(int64_t a, int64_t b) {
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

INLINE void count_work(dy_context *ctx, int64_t work) {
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

/* Releases, where its scope ends, a struct that starts with the context. */
#define SCOPED __attribute__((cleanup(release_scoped)))
HELPER void release_scoped(void *variable) {
    dy_context **fields;
    __builtin_memcpy(&fields, variable, sizeof fields);
    fields[0]->release(fields[0], fields);
}

typedef struct {
    char *base, *top, *end;
} stack;

/* It is not marked cold: a first push always calls it, so GCC would think all the rest cold. */
HELPER __attribute__((noinline)) void grow(dy_context *ctx, stack *s, int64_t bytes) {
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
