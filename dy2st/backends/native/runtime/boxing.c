/* How values cross between a graph's words and Python's objects, and who then owns their memory. */

/* How NumPy resizes and frees a block that one of its arrays has taken over. */
static void *result_realloc(void *unused, void *data, size_t bytes) {
    char *moved = realloc(data ? block_of(data) : NULL, HEADER + bytes);
    if (moved) ((block *)moved)->capacity = 0;
    return moved ? moved + HEADER : NULL;
}
static void *result_malloc(void *unused, size_t bytes) { return result_realloc(NULL, NULL, bytes); }
static void *result_calloc(void *unused, size_t count, size_t size) {
    void *data = result_malloc(NULL, count * size);
    return data ? memset(data, 0, count * size) : NULL;
}
/* The next call can use the block again. Fresh pages would cost it more than most arithmetic does. */
static void result_free(void *unused, void *data, size_t bytes) {
    LOCK();
    arena *a = idle_calls ? &idle_calls->memory : NULL;
    block *b = data ? block_of(data) : NULL;
    if (a && b && b->capacity && a->spare_bytes + b->capacity <= KEPT_BYTES) arena_keep(a, b);
    else free(b);
    UNLOCK();
}
static PyDataMem_Handler result_allocator = {"dy2st", 1, {NULL, result_malloc, result_calloc, result_realloc, result_free}};
static PyObject *result_handler;

/* Takes over the memory of a large array if `owned`, and else copies it. */
static PyObject *box_array(call *c, crossing how, const dy_word *words, bool owned) {
    npy_intp shape[NPY_MAXDIMS], size = 1;
    for (int axis = 0; axis < how.rank; axis++) size *= shape[axis] = words[1 + axis].i;
    if (how.kind == LENT && size >= COPIED_ELEMENTS)
        return PyArray_New(&PyArray_Type, how.rank, shape, how.typenum, NULL, words->p, 0, NPY_ARRAY_CARRAY_RO, NULL);
    PyObject *array = owned && size ? donor_of(c, words->p) : NULL;
    if (array && PyArray_NDIM((PyArrayObject *)array) == how.rank && PyArray_CompareLists(shape, PyArray_DIMS((PyArrayObject *)array), how.rank))
        return Py_NewRef(array);
    if (array || !owned || size < COPIED_ELEMENTS) {
        if ((array = PyArray_SimpleNew(how.rank, shape, how.typenum)) && size)
            memcpy(PyArray_DATA((PyArrayObject *)array), words->p, PyArray_NBYTES((PyArrayObject *)array));
        return array;
    }
    if (!(array = PyArray_SimpleNewFromData(how.rank, shape, how.typenum, words->p))) return NULL;
    unlink_block(block_of(words->p));
    UNPOISON(words->p, block_of(words->p)->capacity);
    ((PyArrayObject_fields *)array)->mem_handler = Py_NewRef(result_handler);
    PyArray_ENABLEFLAGS((PyArrayObject *)array, NPY_ARRAY_OWNDATA);
    return array;
}

static PyObject *box(call *c, crossing how, const dy_word *words, bool owned) {
    if (how.kind == OBJECT) return Py_NewRef(words->p ? (PyObject *)words->p : Py_None);
    if (how.rank) return box_array(c, how, words, owned);
    if (how.kind != BUILTIN) return PyArray_Scalar((void *)words, descriptors[how.typenum], NULL);
    if (how.typenum == NPY_DOUBLE) return PyFloat_FromDouble(words->f64);
    if (how.typenum == NPY_CDOUBLE) return PyComplex_FromDoubles(__real__ words->c128, __imag__ words->c128);
    return how.typenum == NPY_BOOL ? PyBool_FromLong(words->b) : PyLong_FromLongLong(words->i);
}

static PyObject *box_all(call *c, PyObject *signature, const dy_word *words, bool owned) {
    PyObject *boxed = PyTuple_New(COUNT(signature));
    for (Py_ssize_t k = 0; boxed && k < COUNT(signature); words += 1 + CROSSINGS(signature)[k++].rank) {
        PyObject *item = box(c, CROSSINGS(signature)[k], words, owned);
        if (item) PyTuple_SET_ITEM(boxed, k, item);
        else Py_CLEAR(boxed);
    }
    return boxed;
}

/* Returns the object that the words point into, or NULL with an exception set. */
static PyObject *unbox(crossing how, PyObject *object, dy_word *words) {
    if (how.kind == OBJECT) words->p = object;
    else if (!how.rank && how.typenum == NPY_DOUBLE && PyFloat_Check(object)) words->f64 = PyFloat_AS_DOUBLE(object);
    else if (how.kind == BUILTIN && how.typenum == NPY_INT64 && PyLong_Check(object)) {
        if ((words->i = PyLong_AsLongLong(object)) == -1 && PyErr_Occurred()) return NULL;
    } else {
        PyArrayObject *array = (PyArrayObject *)object;
        if (PyArray_CheckExact(object) && PyArray_TYPE(array) == how.typenum && PyArray_ISCARRAY_RO(array)) Py_INCREF(array);
        else if (!(array = (PyArrayObject *)PyArray_FROM_OTF(object, how.typenum, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_FORCECAST))) return NULL;
        if (PyArray_NDIM(array) != how.rank) {
            Py_DECREF(array);
            return PyErr_Format(PyExc_TypeError, "expected an array of %d dimensions", how.rank);
        }
        if (how.rank) words->p = PyArray_DATA(array);
        else if (how.typenum == NPY_BOOL) words->b = *(uint8_t *)PyArray_DATA(array);
        else memcpy(words, PyArray_DATA(array), PyArray_ITEMSIZE(array));
        for (int axis = 0; axis < how.rank; axis++) words[1 + axis].i = PyArray_DIM(array, axis);
        return (PyObject *)array;
    }
    return Py_NewRef(object);
}

/* A traceback may hold on to an array that was lent, which then needs memory of its own. */
static void end_loans(PyObject *signature, PyObject *arguments) {
    for (Py_ssize_t k = 0; arguments && k < COUNT(signature); k++) {
        PyArrayObject_fields *lent = (PyArrayObject_fields *)PyTuple_GET_ITEM(arguments, k);
        if (CROSSINGS(signature)[k].kind != LENT || lent->flags & NPY_ARRAY_OWNDATA) continue;
        if (Py_REFCNT(lent) == 1 && Py_REFCNT(arguments) == 1) continue;
        size_t bytes = PyArray_NBYTES((PyArrayObject *)lent);
        void *own = result_malloc(NULL, bytes);
        if (own) lent->data = memcpy(own, lent->data, bytes);
        else lent->data = result_malloc(NULL, 0), lent->dimensions[0] = 0;
        lent->mem_handler = Py_NewRef(result_handler);
        lent->flags |= NPY_ARRAY_OWNDATA;
    }
}

/* A large array that nothing else holds is taken over, and any other is copied into our memory.
   An object is held until the call ends. */
static bool adopt(call *c, crossing how, PyObject *object, bool is_ours, dy_word *words) {
    PyObject *source = unbox(how, object, words);
    bool ok = source;
    if (ok && how.kind == OBJECT) ok = (c->held || (c->held = PyList_New(0))) && !PyList_Append(c->held, object);
    if (ok && how.rank && is_ours && c->adopted_count < MAX_ADOPTED && PyArray_SIZE((PyArrayObject *)source) >= COPIED_ELEMENTS
        && PyArray_CHKFLAGS((PyArrayObject *)source, NPY_ARRAY_OWNDATA | NPY_ARRAY_WRITEABLE)) {
        c->adopted[c->adopted_count].array = Py_NewRef(source);
        c->adopted[c->adopted_count++].is_released = false;
    } else if (ok && how.rank) {
        int64_t bytes = PyArray_NBYTES((PyArrayObject *)source);
        void *copy = arena_take(&c->memory, bytes);
        if ((ok = copy)) words->p = memcpy(copy, words->p, bytes);
        else PyErr_NoMemory();
    }
    Py_XDECREF(source);
    return ok;
}
