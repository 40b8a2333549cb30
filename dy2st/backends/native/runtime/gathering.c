/* Quicker twins of the two functions in `program/gathering.py` that see every item of a long list.
   Each takes the Python one first, and hands it whatever is unusual. */

static PyObject *classes_of(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    if (!PyList_CheckExact(args[1])) return PyObject_CallOneArg(args[0], args[1]);
    PyObject *classes = PySet_New(NULL), *last = NULL;
    for (Py_ssize_t k = 0; classes && k < PyList_GET_SIZE(args[1]); k++) {
        PyObject *cls = (PyObject *)Py_TYPE(PyList_GET_ITEM(args[1], k));
        if (cls != last && PySet_Add(classes, last = cls)) Py_CLEAR(classes);
    }
    return classes;
}

static PyObject *numbers(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    PyObject *things = args[2];
    int typenum = ((PyArray_Descr *)args[1])->type_num, overflow = 0;
    if (PyList_CheckExact(things) && (typenum == NPY_DOUBLE || typenum == NPY_INT64)) {
        npy_intp length = PyList_GET_SIZE(things), k = 0;
        PyObject *array = PyArray_SimpleNew(1, &length, typenum);
        if (!array) return NULL;
        for (void *data = PyArray_DATA((PyArrayObject *)array); k < length && !overflow; k++) {
            PyObject *item = PyList_GET_ITEM(things, k);
            if (typenum == NPY_DOUBLE && PyFloat_Check(item)) ((double *)data)[k] = PyFloat_AS_DOUBLE(item);
            else if (typenum == NPY_INT64 && PyLong_CheckExact(item)) ((int64_t *)data)[k] = PyLong_AsLongLongAndOverflow(item, &overflow);
            else break;
        }
        if (k == length && !overflow) return array;
        Py_DECREF(array);
    }
    return PyObject_Vectorcall(args[0], args + 1, 2, NULL);
}

static PyMethodDef gatherers[] = {{"classes_of", (void *)classes_of, METH_FASTCALL}, {"numbers", (void *)numbers, METH_FASTCALL}, {NULL}};
