/* Lends generators to a graph. A loan lasts until Python next runs, in this call or a handler.

   One of NumPy's comes with its lock. A `random.Random` has only the GIL, which we then keep. */

static PyObject *interned(PyObject **slot, const char *text) {
    return *slot ? *slot : (*slot = PyUnicode_InternFromString(text));
}
#define NAMED(text) ({ static PyObject *slot; interned(&slot, text); })

static void return_streams(call *c) {
    c->context.stream = &NO_STREAM;
    while (c->loan_count) {
        loan *lent = &c->loans[--c->loan_count];
        if (lent->lock) Py_XDECREF(PyObject_CallMethodNoArgs(lent->lock, NAMED("release")));
        else if (lent->stream.spare.is_there || lent->had_spare) {
            dy_spare spare = lent->stream.spare;
            PyObject *next = spare.is_there ? PyFloat_FromDouble(spare.value) : Py_NewRef(Py_None);
            if (next) PyObject_SetAttr(lent->stream.owner, NAMED("gauss_next"), next);
            Py_XDECREF(next);
        }
        if (PyErr_Occurred()) PyErr_WriteUnraisable(lent->stream.owner);
        Py_XDECREF(lent->lock);
        Py_XDECREF(lent->source);
    }
}

static bool open_pythons(loan *lent) {
    PyObject *next = PyObject_GetAttr(lent->stream.owner, NAMED("gauss_next"));
    if (next && next != Py_None) lent->stream.spare = (dy_spare){1, PyFloat_AsDouble(next)};
    lent->had_spare = lent->stream.spare.is_there;
    Py_XDECREF(next);
    return !PyErr_Occurred();
}

/* It waits only while it holds no other lock, so that two calls cannot wait for each other. */
static bool acquire(call *c, PyObject *lock) {
    PyObject *got = PyObject_CallMethodOneArg(lock, NAMED("acquire"), Py_False);
    if (got == Py_False) {
        return_streams(c);
        Py_SETREF(got, PyObject_CallMethodNoArgs(lock, NAMED("acquire")));
    }
    Py_XDECREF(got);
    return got;
}

static bool open_numpys(call *c, loan *lent) {
    PyObject *capsule = NULL;
    bool ok = (lent->source = PyObject_GetAttr(lent->stream.owner, NAMED("_bit_generator")))
        && (capsule = PyObject_GetAttr(lent->source, NAMED("capsule")))
        && (lent->stream.bits = PyCapsule_GetPointer(capsule, "BitGenerator"))
        && (lent->lock = PyObject_GetAttr(lent->source, NAMED("lock")))
        && acquire(c, lent->lock);
    Py_XDECREF(capsule);
    if (!ok) Py_XDECREF(lent->source), Py_XDECREF(lent->lock);
    return ok;
}

static dy_stream *borrow(dy_context *context, void *owner, bool is_pythons) {
    call *c = (call *)context;
    for (int k = 0; k < c->loan_count; k++)
        if (c->loans[k].stream.owner == owner) return context->stream = &c->loans[k].stream;
    if (c->job) unwind(c);
    resume_python(c);
    if (c->loan_count == MAX_LOANS) return_streams(c);
    loan lent = {{owner}};
    if (!(is_pythons ? open_pythons(&lent) : open_numpys(c, &lent))) {
        PyObject *kind, *error, *traceback;
        PyErr_Fetch(&kind, &error, &traceback);
        return_streams(c);
        PyErr_Restore(kind, error, traceback);
        unwind(c);
    }
    c->loans[c->loan_count] = lent;
    context->stream = &c->loans[c->loan_count++].stream;
    bool needs_gil = false;
    for (int k = 0; k < c->loan_count; k++) needs_gil |= !c->loans[k].lock;
    if (!needs_gil) drop_gil(c);
    return context->stream;
}
