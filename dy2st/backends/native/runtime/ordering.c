/* NumPy's own sorts and searches for an extreme, along rows that lie one after another. */

static void order_rows(dy_context *context, dy_ordering how, int typenum, void *data, int64_t *found, int64_t rows, int64_t length) {
    PyArray_Descr *dtype = descriptors[typenum];
    PyArray_ArrFuncs *methods = PyDataType_GetArrFuncs(dtype);
    NPY_SORTKIND kind = how == DY_STABLE_ARGSORT ? NPY_STABLESORT : NPY_QUICKSORT;
    for (char *row = data; length && rows--; row += length * PyDataType_ELSIZE(dtype)) {
        int status;
        if (how == DY_ARGMAX || how == DY_ARGMIN) {
            status = (how == DY_ARGMAX ? methods->argmax : methods->argmin)(row, length, (npy_intp *)found++, NULL);
        } else if (how == DY_SORT) {
            status = methods->sort[kind](row, length, NULL);
        } else {
            for (int64_t k = 0; k < length; k++) found[k] = k;
            status = methods->argsort[kind](row, (npy_intp *)found, length, NULL);
            found += length;
        }
        if (status < 0) allocate(context, INT64_MAX); /* it lacked memory, so raise that */
    }
}
