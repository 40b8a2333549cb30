/* The call path of a warm static function: its guards, its graph and its result, all in C. */

/* A guard is a list of steps over numbered places. Place 0 holds the arguments, and 1 the keywords.
   The first kinds fill a place, and the others test one. `dispatch.py` has the same list. */
enum { ROOT, ITEM, ATTRIBUTE, LOOKUP, DERIVE, CALL, IS, TYPE, EQUAL, LENGTH, INT64, DTYPE, SHAPE, ORDER, WRITEABLE, TEST, RELATE, DISJOINT };

typedef struct {
    int kind, place, other, object;
    /* The object again if it is a small count, and else -1. */
    int number;
} step;

enum { PROGRAM, STEPS, OBJECTS, INPUTS, PLACES, EXIT, POLICY, SUPERVISOR };

typedef struct {
    PyObject_HEAD
    /* Each entry is a tuple by the positions above. `slow` takes every call that none serves. */
    PyObject *entries, *slow, *interceptors, *missing;
    /* As in `error_state.py`. `latest` holds the last state, a copy of its filters, and their policy. */
    PyObject *error_state, *filters, *present, *latest;
    Py_ssize_t hits;
} Dispatcher;

static int truth_of(PyObject *result) {
    int truth = result ? PyObject_IsTrue(result) : -1;
    Py_XDECREF(result);
    return truth;
}

static bool has_shape(PyArrayObject *array, PyObject *packed) {
    const npy_intp *shape = (npy_intp *)PyBytes_AS_STRING(packed);
    if (PyArray_NDIM(array) != PyBytes_GET_SIZE(packed) / sizeof *shape) return false;
    for (int axis = 0; axis < PyArray_NDIM(array); axis++)
        if (PyArray_DIM(array, axis) != shape[axis]) return false;
    return true;
}

static PyObject *code_name, *globals_name, *filters_name;

static PyObject *attribute_of(PyObject *owner, PyObject *name) {
    if (PyFunction_Check(owner) && name == code_name) return Py_NewRef(PyFunction_GET_CODE(owner));
    if (PyFunction_Check(owner) && name == globals_name) return Py_NewRef(PyFunction_GET_GLOBALS(owner));
    return PyObject_GetAttr(owner, name);
}

static PyObject *item_of(PyObject *owner, PyObject *key, int number) {
    bool is_plain = PyTuple_CheckExact(owner) && number >= 0 && number < PyTuple_GET_SIZE(owner);
    return is_plain ? Py_NewRef(PyTuple_GET_ITEM(owner, number)) : PyObject_GetItem(owner, key);
}

/* `call` is a function, and then the places of its arguments. */
static PyObject *call_on_places(PyObject *call, PyObject **places) {
    Py_ssize_t count = PyTuple_GET_SIZE(call) - 1;
    PyObject *arguments[count + 1];
    for (Py_ssize_t k = 0; k < count; k++) arguments[k] = places[PyLong_AsSsize_t(PyTuple_GET_ITEM(call, k + 1))];
    return PyObject_Vectorcall(PyTuple_GET_ITEM(call, 0), arguments, count, NULL);
}

static bool is_in_one_piece(PyObject *it) { return PyArray_Check(it) && PyArray_ISONESEGMENT((PyArrayObject *)it); }

static bool lie_apart(PyObject *left, PyObject *right) {
    PyArrayObject *a = (PyArrayObject *)left, *b = (PyArrayObject *)right;
    return is_in_one_piece(left) && is_in_one_piece(right)
        && (PyArray_BYTES(a) + PyArray_NBYTES(a) <= PyArray_BYTES(b) || PyArray_BYTES(b) + PyArray_NBYTES(b) <= PyArray_BYTES(a));
}

/* 1 if the step succeeds, 0 if not, and -1 with an exception set. */
static int take_step(Dispatcher *self, step s, PyObject **places, PyObject *object) {
    PyObject *it = places[s.place], *other = places[s.other];
    PyArrayObject *array = (PyArrayObject *)it;
    int overflow;
    switch (s.kind) {
    case ROOT: it = Py_NewRef(object); break;
    case ITEM: it = item_of(other, object, s.number); break;
    case ATTRIBUTE:
        if ((it = attribute_of(other, object)) || !PyErr_ExceptionMatches(PyExc_AttributeError)) break;
        PyErr_Clear();
        it = Py_NewRef(self->missing);
        break;
    case LOOKUP: it = PyDict_GetItem(other, object), it = Py_NewRef(it ? it : self->missing); break;
    case DERIVE: it = PyObject_CallOneArg(object, other); break;
    case CALL: it = call_on_places(object, places); break;
    case IS: return it == object;
    case TYPE: return (PyObject *)Py_TYPE(it) == object;
    case EQUAL: return PyObject_RichCompareBool(it, object, Py_EQ);
    case LENGTH: return (it == Py_None ? 0 : PyObject_Length(it)) == (s.number < 0 ? PyLong_AsSsize_t(object) : s.number);
    case INT64: PyLong_AsLongLongAndOverflow(it, &overflow); return !overflow;
    case DTYPE: return (PyObject *)PyArray_DESCR(array) == object || PyObject_RichCompareBool((PyObject *)PyArray_DESCR(array), object, Py_EQ);
    case SHAPE: return has_shape(array, object);
    case ORDER: return (PyArray_IS_C_CONTIGUOUS(array) ? 0 : PyArray_IS_F_CONTIGUOUS(array) ? 1 : 2) == s.number;
    case WRITEABLE: return !PyArray_ISWRITEABLE(array) == (object == Py_False);
    case TEST: return truth_of(PyObject_CallOneArg(object, it));
    case DISJOINT: if (lie_apart(it, other)) return 1; /* and else NumPy looks closer */
    case RELATE: return truth_of(PyObject_CallFunctionObjArgs(object, it, other, NULL));
    }
    return (places[s.place] = it) ? 1 : -1;
}

/* view(array, axes, *shape, *starts, *steps), as `recipe_steps.as_view`. */
static PyObject *view(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    int axes = PyTuple_GET_SIZE(args[1]), rank = count - 2 - 2 * axes;
    npy_intp numbers[count], strides[NPY_MAXDIMS] = {0}, *starts = numbers + rank, *steps = starts + axes;
    for (Py_ssize_t k = 2; k < count; k++) numbers[k - 2] = PyNumber_AsSsize_t(args[k], NULL);
    PyArrayObject *base = PyErr_Occurred() ? NULL : (PyArrayObject *)PyArray_FROM_O(args[0]);
    if (!base) return NULL;
    bool is_empty = !PyArray_MultiplyList(numbers, rank);
    char *data = PyArray_DATA(base);
    for (int k = 0; k < axes && !is_empty; k++) {
        PyObject *followed = PyTuple_GET_ITEM(args[1], k);
        data += starts[k] * PyArray_STRIDE(base, k);
        if (followed != Py_None) strides[PyLong_AsLong(followed)] += steps[k] * PyArray_STRIDE(base, k);
    }
    Py_INCREF(PyArray_DESCR(base));
    PyObject *made = PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(base), rank, numbers, is_empty ? NULL : strides, data,
                                          PyArray_FLAGS(base) & NPY_ARRAY_WRITEABLE, NULL);
    if (!made) Py_DECREF(base);
    else if (PyArray_SetBaseObject((PyArrayObject *)made, (PyObject *)base)) Py_CLEAR(made);
    return made;
}

/* An exit is a result's position, a tuple of exits, or a function of all the results. */
static PyObject *leave(PyObject *exit, PyObject *results) {
    if (PyLong_CheckExact(exit)) return Py_NewRef(PyTuple_GET_ITEM(results, PyLong_AsSsize_t(exit)));
    if (!PyTuple_CheckExact(exit)) return PyObject_Call(exit, results, NULL);
    PyObject *built = PyTuple_New(PyTuple_GET_SIZE(exit));
    for (Py_ssize_t k = 0; built && k < PyTuple_GET_SIZE(exit); k++) {
        PyObject *item = leave(PyTuple_GET_ITEM(exit, k), results);
        if (item) PyTuple_SET_ITEM(built, k, item);
        else Py_CLEAR(built);
    }
    return built;
}

/* Shows the exception to a function, which may raise another in its place. */
static void supervise(PyObject *function) {
    PyObject *cls, *error, *traceback;
    PyErr_Fetch(&cls, &error, &traceback);
    PyErr_NormalizeException(&cls, &error, &traceback);
    if (traceback) PyException_SetTraceback(error, traceback);
    PyObject *none = PyObject_CallOneArg(function, error);
    if (none) PyErr_Restore(Py_NewRef(cls), Py_NewRef(error), Py_XNewRef(traceback));
    Py_XDECREF(none);
    Py_XDECREF(cls);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
}

/* Returns NULL with no exception set if the entry's guard fails. */
static PyObject *try_entry(Dispatcher *self, PyObject *entry, PyObject *args, PyObject *kwargs) {
    PyObject **parts = &PyTuple_GET_ITEM(entry, 0), *result = NULL;
    Py_ssize_t count = PyLong_AsSsize_t(parts[PLACES]);
    PyObject *places[count];
    memset(places, 0, sizeof places);
    places[0] = args;
    places[1] = kwargs ? kwargs : Py_None;
    const step *s = (step *)PyBytes_AS_STRING(parts[STEPS]), *end = s + PyBytes_GET_SIZE(parts[STEPS]) / sizeof *s;
    while (s < end && take_step(self, *s, places, PyTuple_GET_ITEM(parts[OBJECTS], s->object)) > 0) s++;
    if (s == end) {
        Py_ssize_t input_count = PyBytes_GET_SIZE(parts[INPUTS]) / sizeof(int);
        PyObject *inputs[input_count + 1];
        for (Py_ssize_t k = 0; k < input_count; k++) inputs[k] = places[((int *)PyBytes_AS_STRING(parts[INPUTS]))[k]];
        self->hits++;
        PyObject *results = program_run((Program *)parts[PROGRAM], inputs);
        result = results ? leave(parts[EXIT], results) : NULL;
        Py_XDECREF(results);
        if (!result && parts[SUPERVISOR] != Py_None) supervise(parts[SUPERVISOR]);
    }
    for (Py_ssize_t k = 2; k < count; k++) Py_XDECREF(places[k]);
    return result;
}

static bool is_latest(PyObject *latest, PyObject *state, PyObject *filters) {
    if (!latest || PyTuple_GET_ITEM(latest, 0) != state || !PyList_Check(filters)) return false;
    PyObject *copy = PyTuple_GET_ITEM(latest, 1);
    if (PyList_GET_SIZE(filters) != PyTuple_GET_SIZE(copy)) return false;
    for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(copy); k++)
        if (PyList_GET_ITEM(filters, k) != PyTuple_GET_ITEM(copy, k)) return false;
    return true;
}

/* Policies live for ever, so the result needs no reference. It is NULL with an exception set. */
static PyObject *callers_policy(Dispatcher *self) {
    PyObject *state, *policy = NULL;
    if (PyContextVar_Get(self->error_state, NULL, &state)) return NULL;
    PyObject *filters = PyDict_Check(self->filters) ? PyObject_GetItem(self->filters, filters_name) : PyObject_CallNoArgs(self->filters);
    if (filters && !is_latest(self->latest, state, filters))
        Py_XSETREF(self->latest, Py_BuildValue("ONN", state, PySequence_Tuple(filters), PyObject_CallNoArgs(self->present)));
    if (filters && self->latest) policy = PyTuple_GET_ITEM(self->latest, 2);
    Py_XDECREF(filters);
    Py_DECREF(state);
    return policy;
}

static PyObject *dispatcher_call(Dispatcher *self, PyObject *args, PyObject *kwargs) {
    PyObject *policy;
#ifdef Py_GIL_DISABLED
    Py_BEGIN_CRITICAL_SECTION(self);
    policy = callers_policy(self);
    Py_END_CRITICAL_SECTION();
#else
    policy = callers_policy(self);
#endif
    if (!policy) return NULL;
    if (!PyList_GET_SIZE(self->interceptors) && !getenv("DY2ST_DISABLE"))
        for (Py_ssize_t k = 0; k < PyTuple_GET_SIZE(self->entries); k++) {
            PyObject *entry = PyTuple_GET_ITEM(self->entries, k);
            if (PyTuple_GET_ITEM(entry, POLICY) != policy) continue;
            PyObject *result = try_entry(self, entry, args, kwargs);
            if (result || PyErr_Occurred()) return result;
        }
    return PyObject_Call(self->slow, args, kwargs);
}

static int dispatcher_traverse(Dispatcher *self, visitproc visit, void *arg) {
    Py_VISIT(self->entries);
    Py_VISIT(self->slow);
    return 0;
}

static void dispatcher_free(Dispatcher *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->entries);
    Py_XDECREF(self->slow);
    Py_XDECREF(self->interceptors);
    Py_XDECREF(self->missing);
    Py_XDECREF(self->error_state);
    Py_XDECREF(self->filters);
    Py_XDECREF(self->present);
    Py_XDECREF(self->latest);
    Py_TYPE(self)->tp_free(self);
}

/* Dispatcher(entries, slow, interceptors, missing, error_state, filters, present) */
static PyObject *dispatcher_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *entries, *slow, *interceptors, *missing, *error_state, *filters, *present;
    if (!PyArg_ParseTuple(args, "O!OO!OOOO", &PyTuple_Type, &entries, &slow, &PyList_Type, &interceptors, &missing,
                          &error_state, &filters, &present))
        return NULL;
    Dispatcher *self = (Dispatcher *)type->tp_alloc(type, 0);
    if (self) {
        self->entries = Py_NewRef(entries);
        self->slow = Py_NewRef(slow);
        self->interceptors = Py_NewRef(interceptors);
        self->missing = Py_NewRef(missing);
        self->error_state = Py_NewRef(error_state);
        self->filters = Py_NewRef(filters);
        self->present = Py_NewRef(present);
    }
    return (PyObject *)self;
}

static PyObject *dispatcher_hits(Dispatcher *self, void *closure) { return PyLong_FromSsize_t(self->hits); }

static PyTypeObject DispatcherType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "dy2st_runtime.Dispatcher",
    .tp_basicsize = sizeof(Dispatcher),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = dispatcher_new,
    .tp_dealloc = (destructor)dispatcher_free,
    .tp_traverse = (traverseproc)dispatcher_traverse,
    .tp_call = (ternaryfunc)dispatcher_call,
    .tp_getset = (PyGetSetDef[]){{"hits", (getter)dispatcher_hits}, {NULL}},
};
