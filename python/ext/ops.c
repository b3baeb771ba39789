/* The option `ops`: tuples of steps, or warpix._ops.Table, to each source's wpx_ops. */
#include "options.h"

#include <string.h>

_Static_assert(sizeof(wpx_op) == 64, "warpix._ops packs ops in this size");

static const char example[] = "ops must be a tuple of steps, each a tuple, such as "
                              "(('blur', 1.5), ('invert',)), or a list with one for each source";

static bool is_sequence(PyObject *object)
{
    return PyTuple_Check(object) || PyList_Check(object);
}

static bool parse_kind(PyObject *name, wpx_op *op)
{
    for (op->kind = 1; wpx_op_name(op->kind); op->kind++)
        if (PyUnicode_CompareWithASCIIString(name, wpx_op_name(op->kind)) == 0)
            return true;
    Py_XDECREF(call_helper(PY_OPS, "refuse_name", "(O)", name));
    return false;
}

/* Takes a step of a name and at most one plain number, and sets `taken`. */
static void try_plain_step(PyObject *step, wpx_op *op, bool *taken)
{
    bool bare = op->kind == WPX_OP_AUTOCONTRAST || op->kind == WPX_OP_EQUALIZE ||
                op->kind == WPX_OP_INVERT || op->kind == WPX_OP_GRAYSCALE;
    *taken = op->kind != WPX_OP_AFFINE && PyTuple_Size(step) == (bare ? 1 : 2);
    if (!*taken || bare)
        return;
    PyObject *number = PyTuple_GetItem(step, 1);
    *taken = PyFloat_Check(number);
    op->values[0] = *taken ? PyFloat_AsDouble(number) : 0;
}

static bool parse_step(PyObject *given, wpx_op *op)
{
    if (!is_sequence(given))
        return wrong_type(example, given);
    PyObject *step = PySequence_Tuple(given);
    PyObject *name = step && PyTuple_Size(step) > 0 ? PyTuple_GetItem(step, 0) : Py_None;
    bool taken = false, ok = step && (PyUnicode_Check(name)
                                          ? parse_kind(name, op)
                                          : wrong_type("a step of ops starts with its name", name));
    if (ok)
        try_plain_step(step, op, &taken);
    PyObject *packed = ok && !taken ? call_helper(PY_OPS, "pack", "(O)", step) : NULL;
    if (packed)
        memcpy(op, PyBytes_AsString(packed), sizeof *op);
    Py_XDECREF(packed);
    Py_XDECREF(step);
    wpx_error error;
    if (!taken && !packed)
        return false;
    return wpx_op_check(op, &error) == WPX_OK || raise_error(&error);
}

/* The list keeps the ops alive. */
static bool parse_chain(PyObject *given, source_list *list, wpx_source *source)
{
    if (!is_sequence(given))
        return wrong_type(example, given);
    PyObject *steps = PySequence_Tuple(given);
    Py_ssize_t count = steps ? PyTuple_Size(steps) : 0;
    PyObject *memory =
        steps ? PyBytes_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(wpx_op)) : NULL;
    bool ok = keep_alive(list, memory);
    wpx_op *ops = ok ? (wpx_op *)PyBytes_AsString(memory) : NULL;
    for (Py_ssize_t i = 0; ok && i < count; i++) {
        ops[i] = (wpx_op){0};
        ok = parse_step(PyTuple_GetItem(steps, i), &ops[i]);
    }
    source->ops = ops;
    source->op_count = (size_t)count;
    Py_XDECREF(steps);
    return ok;
}

static bool set_each_chain(PyObject *chains, source_list *list)
{
    PyObject *tuple = PyList_AsTuple(chains);
    bool ok = tuple && has_one_each("ops", PyTuple_Size(tuple), list);
    for (size_t i = 0; ok && i < list->count; i++) {
        PyObject *chain = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        ok = chain == Py_None || parse_chain(chain, list, &list->sources[i]);
    }
    Py_XDECREF(tuple);
    return ok;
}

/* `packed` is what warpix._ops.unpack_table returns. The library checks these ops. */
static bool set_table(PyObject *packed, source_list *list)
{
    Py_ssize_t rows, columns;
    PyObject *memory;
    if (!keep_alive(list, packed) || !PyArg_ParseTuple(packed, "nnS", &rows, &columns, &memory) ||
        !has_one_each("ops", rows, list))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        list->sources[i].ops = (const wpx_op *)PyBytes_AsString(memory) + i * (size_t)columns;
        list->sources[i].op_count = (size_t)columns;
    }
    return true;
}

bool set_ops(PyObject *object, read_arguments *to)
{
    source_list *list = to->list;
    if (PyList_Check(object) && to->in_batch)
        return set_each_chain(object, list);
    if (!is_sequence(object))
        return set_table(call_helper(PY_OPS, "unpack_table", "(Os)", object, example), list);
    wpx_source parsed = {0};
    bool ok = parse_chain(object, list, &parsed);
    for (size_t i = 0; i < list->count; i++) {
        list->sources[i].ops = parsed.ops;
        list->sources[i].op_count = parsed.op_count;
    }
    return ok;
}

bool add_op_names(PyObject *module)
{
    PyObject *names = PyDict_New();
    bool ok = names != NULL;
    for (wpx_op_kind kind = 1; ok && wpx_op_name(kind); kind++) {
        PyObject *number = PyLong_FromLong(kind);
        ok = number && PyDict_SetItemString(names, wpx_op_name(kind), number) == 0;
        Py_XDECREF(number);
    }
    ok = ok && PyModule_AddObjectRef(module, "OP_KINDS", names) == 0;
    Py_XDECREF(names);
    return ok;
}
