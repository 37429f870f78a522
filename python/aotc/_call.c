/* The quick path of Session.run: repeats a call that session.py has checked and prepared, on new arrays. It needs
 * only Python's stable interface, and none of NumPy's headers. */
#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* The fields of session.Call, and of its inputs and outputs. */
enum { CALL_FUNCTION, CALL_WORKSPACE, CALL_IN, CALL_OUT, CALL_INPUTS, CALL_OUTPUTS, CALL_ALLOCATE };
enum { INPUT_NAME, INPUT_TYPE, INPUT_SHAPE, INPUT_SLOT };
enum { OUTPUT_SHAPE, OUTPUT_TYPE, OUTPUT_SLOT };

typedef int run_function(void *workspace, const void *in, void *out);

static void *address_at(PyObject *tuple, Py_ssize_t index) {
    return PyLong_AsVoidPtr(PyTuple_GetItem(tuple, index));
}

static bool has_shape(const Py_buffer *view, PyObject *shape) {
    if (view->ndim != PyTuple_Size(shape)) return false;
    for (int axis = 0; axis < view->ndim; axis++)
        if (view->shape[axis] != PyLong_AsSsize_t(PyTuple_GetItem(shape, axis))) return false;
    return true;
}

/* Points the input's slot at its array, which `view` then holds. False unless the array is exactly as prepared. */
static bool bind_input(PyObject *input, PyObject *feed, PyObject *dtype_name, Py_buffer *view) {
    PyObject *array = PyDict_GetItem(feed, PyTuple_GetItem(input, INPUT_NAME));
    PyObject *type = array ? PyObject_GetAttr(array, dtype_name) : NULL;
    bool has_type = type == PyTuple_GetItem(input, INPUT_TYPE);
    Py_XDECREF(type);
    if (!has_type || PyObject_GetBuffer(array, view, PyBUF_ND) != 0) {
        PyErr_Clear();
        return false;
    }
    bool is_aligned = !view->len || (uintptr_t)view->buf % (uintptr_t)view->itemsize == 0;
    if (!is_aligned || !has_shape(view, PyTuple_GetItem(input, INPUT_SHAPE))) {
        PyBuffer_Release(view);
        return false;
    }
    *(void **)address_at(input, INPUT_SLOT) = view->buf;
    return true;
}

/* A new array, at which the output's slot points. */
static PyObject *bind_output(PyObject *output, PyObject *allocate) {
    PyObject *shape = PyTuple_GetItem(output, OUTPUT_SHAPE), *type = PyTuple_GetItem(output, OUTPUT_TYPE);
    PyObject *array = PyObject_CallFunctionObjArgs(allocate, shape, type, NULL);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) != 0) {
        Py_XDECREF(array);
        return NULL;
    }
    *(void **)address_at(output, OUTPUT_SLOT) = view.buf;
    PyBuffer_Release(&view);
    return array;
}

static PyObject *bind_outputs(PyObject *call) {
    PyObject *outputs = PyTuple_GetItem(call, CALL_OUTPUTS), *arrays = PyList_New(PyTuple_Size(outputs));
    for (Py_ssize_t i = 0; arrays && i < PyTuple_Size(outputs); i++) {
        PyObject *array = bind_output(PyTuple_GetItem(outputs, i), PyTuple_GetItem(call, CALL_ALLOCATE));
        if (!array || PyList_SetItem(arrays, i, array) != 0) Py_CLEAR(arrays);
    }
    return arrays;
}

static PyObject *run_bound(PyObject *call) {
    PyObject *arrays = bind_outputs(call);
    if (!arrays) return NULL;
    run_function *function = (run_function *)(uintptr_t)address_at(call, CALL_FUNCTION);
    void *workspace = address_at(call, CALL_WORKSPACE), *in = address_at(call, CALL_IN);
    void *out = address_at(call, CALL_OUT);
    PyThreadState *thread = PyEval_SaveThread();
    int status = function(workspace, in, out);
    PyEval_RestoreThread(thread);
    if (status == 0) return arrays;
    Py_DECREF(arrays);
    return PyLong_FromLong(status);
}

static PyObject *run(PyObject *module, PyObject *const *arguments, Py_ssize_t argument_count) {
    if (argument_count != 2) return PyErr_Format(PyExc_TypeError, "run takes a call and a feed");
    PyObject *call = arguments[0], *feed = arguments[1], *inputs = PyTuple_GetItem(call, CALL_INPUTS);
    if (!inputs) return NULL;
    Py_ssize_t count = PyTuple_Size(inputs), bound = 0;
    if (!PyDict_Check(feed) || PyDict_Size(feed) != count) return Py_NewRef(Py_None);
    Py_buffer *views = PyMem_New(Py_buffer, (size_t)count);
    if (!views) return PyErr_NoMemory();
    PyObject *dtype_name = *(PyObject **)PyModule_GetState(module);
    while (bound < count && bind_input(PyTuple_GetItem(inputs, bound), feed, dtype_name, &views[bound])) bound++;
    PyObject *result = bound == count ? run_bound(call) : Py_NewRef(Py_None);
    while (bound > 0) PyBuffer_Release(&views[--bound]);
    PyMem_Free(views);
    return result;
}

static PyMethodDef functions[] = {
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL,
     "run(call, feed): the outputs; or a status; or None, with nothing run, if the feed is not as the call expects."},
    {0},
};

/* The module's state is the string "dtype". */
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "aotc._call", .m_size = sizeof(PyObject *),
                                 .m_methods = functions};

PyMODINIT_FUNC PyInit__call(void);

PyMODINIT_FUNC PyInit__call(void) {
    PyObject *module = PyModule_Create(&definition);
    PyObject **dtype_name = module ? (PyObject **)PyModule_GetState(module) : NULL;
    if (dtype_name && !(*dtype_name = PyUnicode_InternFromString("dtype"))) Py_CLEAR(module);
    return module;
}
