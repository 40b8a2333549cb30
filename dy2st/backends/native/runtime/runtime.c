/* The extension module that runs compiled graphs: their memory, their errors and their calls back
   into Python. It is compiled once for each Python and NumPy, so that graphs need neither's headers. */
#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <Python.h>
#include <numpy/ndarrayobject.h>
#include <numpy/ufuncobject.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define POISON ASAN_POISON_MEMORY_REGION
#define UNPOISON ASAN_UNPOISON_MEMORY_REGION
#else
#define POISON(data, bytes)
#define UNPOISON(data, bytes)
#endif

#include "abi.h"
#include "memory.c"
#include "threads.c"

#define FUEL ((int64_t)1 << 22)
#define SECONDS_BETWEEN_SIGNAL_CHECKS 0.1
#define COPIED_ELEMENTS 2048

/* How a value crosses. A signature is a bytes object of these, three to a value. */
typedef struct {
    enum __attribute__((packed)) { OBJECT, BUILTIN, NUMPY, DONATED, LENT } kind;
    unsigned char typenum, rank;
} crossing;
#define CROSSINGS(signature) ((const crossing *)PyBytes_AS_STRING(signature))
#define COUNT(signature) (PyBytes_GET_SIZE(signature) / 3)

typedef struct {
    PyObject_HEAD
    void (*entry)(dy_context *, const dy_word *);
    /* `callbacks` holds a (function, argument signature, result signature) for each. */
    PyObject *inputs, *outputs, *callbacks, *kept;
    void **constants;
    dy_loop *loops;
    int words, releases_gil, uses_threads;
} Program;

typedef struct {
    dy_stream stream;
    bool had_spare;
    PyObject *source, *lock;
} loan;
enum { MAX_LOANS = 8, MAX_ADOPTED = 8 };
static dy_stream NO_STREAM;

typedef struct call {
    dy_context context;
    arena memory;
    jmp_buf failure;
    Program *program;
    /* Set while we do not hold the GIL. */
    PyThreadState *state;
    /* The input arrays, and what callbacks have returned. */
    PyObject **arrays, *held, *results;
    /* Set in a chunk of a parallel job, which must not touch Python: any failure just cancels it. */
    struct job *job;
    struct call *next_idle;
    double next_signal_check;
    loan loans[MAX_LOANS];
    int loan_count, adopted_count;
    /* The results of callbacks whose memory the graph has taken over, until it has done with them. */
    struct { PyObject *array; bool is_released; } adopted[MAX_ADOPTED];
} call;

static void resume_python(call *c) {
    if (c->state) PyEval_RestoreThread(c->state);
    c->state = NULL;
}

static void drop_gil(call *c) {
    if (c->program->releases_gil) c->state = PyEval_SaveThread();
}

static __attribute__((noreturn)) void unwind(call *c) { _longjmp(c->failure, 1); }

#include "streams.c"

static void take_gil(call *c) {
    resume_python(c);
    return_streams(c);
}

static PyObject *donor_of(call *c, void *data) {
    for (Py_ssize_t k = 0; k < COUNT(c->program->inputs); k++)
        if (CROSSINGS(c->program->inputs)[k].kind == DONATED && PyArray_DATA((PyArrayObject *)c->arrays[k]) == data)
            return c->arrays[k];
    for (int k = 0; k < c->adopted_count; k++)
        if (PyArray_DATA((PyArrayObject *)c->adopted[k].array) == data) return c->adopted[k].array;
    return NULL;
}

static void *allocate(dy_context *context, int64_t bytes) {
    call *c = (call *)context;
    void *data = arena_take(&c->memory, bytes);
    if (data) return data;
    if (!c->job) {
        take_gil(c);
        PyErr_Format(PyExc_MemoryError, "Unable to allocate %lld bytes", (long long)bytes);
    }
    unwind(c);
}

static void release(dy_context *context, void *data) {
    call *c = (call *)context;
    PyObject *donor = data && !c->job ? donor_of(c, data) : NULL;
    if (data && !donor) arena_give(&c->memory, data);
    for (int k = 0; donor && k < c->adopted_count; k++) c->adopted[k].is_released |= c->adopted[k].array == donor;
}

/* It needs the GIL, and so waits until we have that. */
static void drop_adopted(call *c, bool all) {
    for (int k = c->adopted_count - 1; k >= 0; k--)
        if (all || c->adopted[k].is_released) {
            Py_DECREF(c->adopted[k].array);
            c->adopted[k] = c->adopted[--c->adopted_count];
        }
}

static void *reallocate(dy_context *context, void *data, int64_t used, int64_t bytes) {
    call *c = (call *)context;
    if ((c->job || !donor_of(c, data)) && bytes <= block_of(data)->capacity) {
        UNPOISON(data, bytes);
        return data;
    }
    void *moved = allocate(context, bytes < 2 * used ? 2 * used : bytes);
    memcpy(moved, data, used < bytes ? used : bytes);
    release(context, data);
    return moved;
}

static PyArray_Descr *descriptors[NPY_HALF + 1];
#include "ordering.c"

static call *idle_calls;
/* What the GIL protects where there is one. */
#ifdef Py_GIL_DISABLED
static PyMutex shared_state;
#define LOCK() PyMutex_Lock(&shared_state)
#define UNLOCK() PyMutex_Unlock(&shared_state)
#else
#define LOCK()
#define UNLOCK()
#endif

#include "boxing.c"

static void call_back(dy_context *context, int number, const dy_word *args, dy_word *results) {
    call *c = (call *)context;
    if (c->job) unwind(c);
    take_gil(c);
    drop_adopted(c, false);
    PyObject *callback = PyTuple_GET_ITEM(c->program->callbacks, number), *wanted = PyTuple_GET_ITEM(callback, 2);
    PyObject *arguments = box_all(c, PyTuple_GET_ITEM(callback, 1), args, false);
    PyObject *returned = arguments ? PyObject_Call(PyTuple_GET_ITEM(callback, 0), arguments, NULL) : NULL;
    bool ok = returned;
    for (Py_ssize_t k = 0; ok && k < COUNT(wanted); results += 1 + CROSSINGS(wanted)[k++].rank) {
        PyObject *item = PySequence_GetItem(returned, k);
        ok = item && adopt(c, CROSSINGS(wanted)[k], item, Py_REFCNT(returned) == 1 && Py_REFCNT(item) == 2, results);
        Py_XDECREF(item);
    }
    Py_XDECREF(returned);
    end_loans(PyTuple_GET_ITEM(callback, 1), arguments);
    Py_XDECREF(arguments);
    if (!ok) unwind(c);
    drop_gil(c);
}

static __attribute__((noreturn)) void fail(dy_context *context, int number, const dy_word *args) {
    call_back(context, number, args, NULL); /* it raises */
    abort();
}

/* These loops report a failure by the floating-point flag, and a lack of memory by an exception. */
static bool factorise(dy_context *context, const dy_loop *loop, char **args, const intptr_t *sizes, const intptr_t *strides) {
    call *c = (call *)context;
    if (c->job) unwind(c);
    feclearexcept(FE_INVALID);
    loop->function(args, sizes, strides, loop->data);
    bool succeeded = !fetestexcept(FE_INVALID);
    take_gil(c);
    if (PyErr_Occurred()) unwind(c);
    drop_gil(c);
    return succeeded;
}

/* A loop takes the GIL to raise. To take it here too, after each scalar, would cost more than most do. */
static bool run_loop(dy_context *context, const dy_loop *loop, char **args, intptr_t count, const intptr_t *strides) {
    call *c = (call *)context;
    if (c->job) unwind(c);
    if (count) loop->function(args, &count, strides, loop->data);
    PyThreadState *state = c->state ? c->state : PyThreadState_Get();
#if PY_VERSION_HEX >= 0x030C0000
    if (!state->current_exception) return true;
#else
    if (!state->curexc_type) return true;
#endif
    take_gil(c);
    PyErr_Clear();
    drop_gil(c);
    return false;
}

static void finish(dy_context *context, const dy_word *results) {
    call *c = (call *)context;
    take_gil(c);
    c->results = box_all(c, c->program->outputs, results, true);
}

typedef struct job {
    call *owner;
    dy_kernel *kernel;
    const dy_word *args;
    int64_t rows, chunks;
    int cancelled;
} job;

/* If a signal's handler has raised, returns true with the GIL held. */
static bool is_interrupted(call *c) {
    double now = seconds();
    if (now < c->next_signal_check) return false;
    c->next_signal_check = now + SECONDS_BETWEEN_SIGNAL_CHECKS;
    take_gil(c);
    if (PyErr_CheckSignals()) return true;
    drop_gil(c);
    return false;
}

/* Only the thread that made the call may do this. */
static void watch_job(void *argument) {
    job *j = argument;
    if (!LOAD(j->cancelled) && is_interrupted(j->owner)) ADD(j->cancelled, 1);
}

static void refuel(dy_context *context) {
    call *c = (call *)context;
    context->fuel = FUEL;
    if (c->job && c->program) watch_job(c->job);
    if (c->job ? LOAD(c->job->cancelled) : is_interrupted(c)) unwind(c);
}

static void parallel(dy_context *, dy_kernel *, const dy_word *, int64_t, int64_t);

static call *new_call(void) {
    call *c = calloc(1, sizeof *c);
    if (c) {
        c->context = (dy_context){FUEL, NULL, NULL, allocate, reallocate, release, call_back, fail, factorise, run_loop, finish, refuel, parallel, &NO_STREAM, borrow, order_rows};
        c->memory.live.next = c->memory.live.previous = &c->memory.live;
    }
    return c;
}

static void run_rows(dy_context *context, job *j, int64_t chunk) {
    int64_t each = j->rows / j->chunks, extra = j->rows % j->chunks;
    int64_t low = chunk * each + (chunk < extra ? chunk : extra);
    j->kernel(context, j->args, low, low + each + (chunk < extra), chunk);
}

static void run_chunk(void *argument, int thread, int64_t chunk) {
    static call *helpers[DY_MAX_CHUNKS];
    job *j = argument;
    call *c = helpers[thread] ? helpers[thread] : (helpers[thread] = new_call());
    if (!c) ADD(j->cancelled, 1);
    if (LOAD(j->cancelled)) return;
    c->job = j;
    c->program = thread ? NULL : j->owner->program;
    c->context.constants = j->owner->context.constants;
    c->context.loops = j->owner->context.loops;
    if (_setjmp(c->failure)) ADD(j->cancelled, 1);
    else run_rows(&c->context, j, chunk);
    arena_reset(&c->memory);
}

/* A job that fails is run again in order, to raise the error that comes first. So a kernel that
   can fail must give the same result when it is run twice. */
static void parallel(dy_context *context, dy_kernel *kernel, const dy_word *args, int64_t rows, int64_t chunks) {
    call *c = (call *)context;
    job j = {c, kernel, args, rows, chunks, 0};
    if (!c->job && c->program->uses_threads && pool_run(run_chunk, watch_job, &j, chunks)) {
        if (!j.cancelled) return;
        if (!c->state && PyErr_Occurred()) unwind(c);
    }
    for (int64_t chunk = 0; chunk < chunks; chunk++) run_rows(context, &j, chunk);
}

static PyObject *program_run(Program *program, PyObject *const *inputs) {
    Py_ssize_t count = COUNT(program->inputs), ready = 0;
    LOCK();
    call *c = idle_calls ? idle_calls : new_call();
    if (c) idle_calls = c->next_idle;
    UNLOCK();
    if (!c) return PyErr_NoMemory();
    dy_word words[program->words + 1], *next = words;
    PyObject *arrays[count + 1];
    for (const crossing *how = CROSSINGS(program->inputs); ready < count; next += 1 + how[ready++].rank)
        if (!(arrays[ready] = unbox(how[ready], inputs[ready], next))) break;
    c->program = program;
    c->arrays = arrays;
    c->results = NULL;
    c->context.constants = program->constants;
    c->context.loops = program->loops;
    if (ready == count && !_setjmp(c->failure)) {
        drop_gil(c);
        program->entry(&c->context, words);
    }
    PyObject *results = c->results;
    arena_reset(&c->memory);
    drop_adopted(c, true);
    Py_CLEAR(c->held);
    for (Py_ssize_t k = 0; k < ready; k++) Py_DECREF(arrays[k]);
    LOCK();
    c->next_idle = idle_calls;
    idle_calls = c;
    UNLOCK();
    return results;
}

static PyObject *program_call(Program *self, PyObject *args, PyObject *kwargs) {
    if (PyTuple_GET_SIZE(args) != COUNT(self->inputs))
        return PyErr_Format(PyExc_TypeError, "the graph takes %zd inputs", COUNT(self->inputs));
    return program_run(self, &PyTuple_GET_ITEM(args, 0));
}

/* Program(address, inputs, outputs, callbacks, constants, loops, releases_gil, uses_threads) */
static PyObject *program_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    Program *self = (Program *)type->tp_alloc(type, 0);
    PyObject *address, *constants, *loops;
    if (!self) return NULL;
    self->kept = Py_NewRef(args);
    if (!PyArg_ParseTuple(args, "OSSO!O!O!pp", &address, &self->inputs, &self->outputs, &PyTuple_Type, &self->callbacks,
                          &PyTuple_Type, &constants, &PyTuple_Type, &loops, &self->releases_gil, &self->uses_threads))
        goto failed;
    self->entry = PyLong_AsVoidPtr(address);
    self->constants = calloc(PyTuple_GET_SIZE(constants) + 1, sizeof(void *));
    self->loops = calloc(PyTuple_GET_SIZE(loops) + 1, sizeof(dy_loop));
    if (!self->constants || !self->loops) {
        PyErr_NoMemory();
        goto failed;
    }
    for (Py_ssize_t k = 0; k < COUNT(self->inputs); k++) self->words += 1 + CROSSINGS(self->inputs)[k].rank;
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(constants); k++)
        self->constants[k] = PyArray_DATA((PyArrayObject *)PyTuple_GET_ITEM(constants, k));
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(loops); k++) {
        PyUFuncObject *ufunc;
        int position;
        PyObject *loop = PyTuple_GET_ITEM(loops, k);
        if (PyCapsule_CheckExact(loop)) { /* a routine that a Cython module exports */
            self->loops[k].function = PyCapsule_GetPointer(loop, PyCapsule_GetName(loop));
            continue;
        }
        if (!PyArg_ParseTuple(loop, "Oi", &ufunc, &position)) goto failed;
        self->loops[k] = (dy_loop){(void *)ufunc->functions[position], ufunc->data ? ufunc->data[position] : NULL};
    }
    return (PyObject *)self;
failed:
    Py_DECREF(self);
    return NULL;
}

static int program_traverse(Program *self, visitproc visit, void *arg) {
    Py_VISIT(self->kept);
    return 0;
}

static void program_free(Program *self) {
    PyObject_GC_UnTrack(self);
    free(self->constants);
    free(self->loops);
    Py_XDECREF(self->kept);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject ProgramType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "dy2st_runtime.Program",
    .tp_basicsize = sizeof(Program),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = program_new,
    .tp_traverse = (traverseproc)program_traverse,
    .tp_dealloc = (destructor)program_free,
    .tp_call = (ternaryfunc)program_call,
};

#include "dispatch.c"
#include "gathering.c"

static PyObject *set_threads(PyObject *module, PyObject *count) {
    thread_count = (int)Py_MIN(PyLong_AsLong(count), DY_MAX_CHUNKS);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

PyMODINIT_FUNC PyInit_dy2st_runtime(void) {
    static PyMethodDef methods[] = {{"set_threads", set_threads, METH_O}, {"view", (void *)view, METH_FASTCALL}, {NULL}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "dy2st_runtime", NULL, -1, methods};
    import_array();
    if (!(result_handler = PyCapsule_New(&result_allocator, "mem_handler", NULL))) return NULL;
    for (int typenum = 0; typenum <= NPY_HALF; typenum++) descriptors[typenum] = PyArray_DescrFromType(typenum);
    code_name = PyUnicode_InternFromString("__code__");
    globals_name = PyUnicode_InternFromString("__globals__");
    if (!(filters_name = PyUnicode_InternFromString("filters"))) return NULL;
    pool_reset();
    pthread_atfork(NULL, NULL, pool_reset);
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    if (module) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    if (module && PyModule_AddFunctions(module, gatherers)) Py_CLEAR(module);
    if (module && (PyModule_AddType(module, &ProgramType) || PyModule_AddType(module, &DispatcherType))) Py_CLEAR(module);
    return module;
}
