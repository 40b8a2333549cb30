/* What generated code and the runtime agree on. It includes nothing heavy, to compile quickly. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DY_MAX_CHUNKS 64

/* Values cross as words: one for a scalar or an object; for an array, its data and then its shape. */
typedef union {
    void *p;
    int64_t i;
    bool b;
    int8_t i8;
    int16_t i16;
    int32_t i32;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    float _Complex c64;
    double _Complex c128;
} dy_word;

typedef struct dy_context dy_context;

/* Does rows [low, high) of some work, which are its chunk number `chunk`. */
typedef void dy_kernel(dy_context *, const dy_word *args, int64_t low, int64_t high, int64_t chunk);

/* One of NumPy's own inner loops. */
typedef struct {
    void (*function)(char **args, const intptr_t *sizes, const intptr_t *strides, void *data);
    void *data;
} dy_loop;

/* The start of NumPy's `bitgen_t`. */
typedef struct {
    void *state;
    uint64_t (*next_uint64)(void *state);
    uint32_t (*next_uint32)(void *state);
    double (*next_double)(void *state);
} dy_bits;

/* The second normal variate of a pair, which waits for the next draw. */
typedef struct {
    int is_there;
    double value;
} dy_spare;

/* A generator on loan: one of NumPy's, with its bits, or a `random.Random`, with its spare. */
typedef struct {
    void *owner;
    dy_bits *bits;
    dy_spare spare;
} dy_stream;

typedef enum { DY_SORT, DY_ARGSORT, DY_STABLE_ARGSORT, DY_ARGMAX, DY_ARGMIN } dy_ordering;

/* No function here returns a failure: it raises by a long jump, and the runtime frees the memory. */
struct dy_context {
    /* Work left until we next look for signals, such as Ctrl-C. */
    int64_t fuel;
    void *const *constants;
    const dy_loop *loops;
    void *(*allocate)(dy_context *, int64_t bytes);
    /* Keeps the first `used` bytes. Growth is geometric. */
    void *(*reallocate)(dy_context *, void *data, int64_t used, int64_t bytes);
    void (*release)(dy_context *, void *data);
    void (*call)(dy_context *, int callback, const dy_word *args, dy_word *results);
    void (*fail)(dy_context *, int callback, const dy_word *args) __attribute__((noreturn));
    /* Runs one of NumPy's LAPACK loops, and returns whether every factorisation succeeded. */
    bool (*factorise)(dy_context *, const dy_loop *, char **args, const intptr_t *sizes, const intptr_t *strides);
    /* Runs the loop of any ufunc, and returns whether it raised no exception. */
    bool (*run_loop)(dy_context *, const dy_loop *, char **args, intptr_t count, const intptr_t *strides);
    void (*finish)(dy_context *, const dy_word *results);
    void (*refuel)(dy_context *);
    void (*parallel)(dy_context *, dy_kernel *, const dy_word *args, int64_t rows, int64_t chunks);
    /* The generator last drawn from, and how to turn to another. */
    dy_stream *stream;
    dy_stream *(*borrow)(dy_context *, void *owner, bool is_pythons);
    /* Sorts the rows in place, or else puts positions in `found`. */
    void (*order_rows)(dy_context *, dy_ordering, int typenum, void *data, int64_t *found, int64_t rows, int64_t length);
};
