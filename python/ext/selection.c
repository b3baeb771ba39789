/* warpix.Selection: a source with its own series, level, page, index, region and mpp. It holds them
 * parsed, so that a million are small, and become sources without entering Python code. */
#include "options.h"

#include <string.h>

/* The arguments after the source, in the order of a pickle. */
enum { SERIES, LEVEL, PAGE, INDEX, REGION, MPP, FIELD_COUNT };
static char *keywords[] = {"source", "series", "level", "page", "index", "region", "mpp", NULL};

typedef struct selection_object {
    PyObject base;
    PyObject *source;
    size_t series, level;
    int64_t page, region[4];
    double mpp;
    wpx_index *index;    /* owned */
    PyObject *positions; /* of a list in the index, or NULL */
    uint8_t index_count;
    uint8_t given; /* a bit for each field */
} selection_object;

PyTypeObject *selection_type;

static bool has(const selection_object *selection, int field)
{
    return selection->given >> field & 1;
}

static bool keep_index(selection_object *selection, PyObject *key)
{
    wpx_index index[MAX_INDICES];
    size_t count;
    if (!parse_indices(key, index, &count, &selection->positions))
        return false;
    selection->index = PyMem_Malloc(count * sizeof *index);
    if (!selection->index)
        return PyErr_NoMemory();
    memcpy(selection->index, index, count * sizeof *index);
    selection->index_count = (uint8_t)count;
    return true;
}

static bool keep_values(selection_object *selection, PyObject *const values[FIELD_COUNT])
{
    for (int i = 0; i < FIELD_COUNT; i++)
        selection->given |= (uint8_t)((values[i] != Py_None) << i);
    wpx_source parsed = {0};
    if (PyObject_TypeCheck(selection->source, part_type))
        parsed = *part_numbers(selection->source);
    if (!select_part(values[SERIES], values[LEVEL], values[INDEX], values[PAGE], &parsed) ||
        (has(selection, REGION) && !parse_region(values[REGION], &parsed)) ||
        (has(selection, MPP) && !parse_mpp(values[MPP], &parsed)))
        return false;
    selection->series = parsed.series;
    selection->level = parsed.level;
    selection->page = parsed.page;
    const int64_t region[4] = {parsed.top, parsed.left, parsed.height, parsed.width};
    memcpy(selection->region, region, sizeof region);
    selection->mpp = parsed.mpp;
    return !has(selection, INDEX) || keep_index(selection, values[INDEX]);
}

static PyObject *selection_new(PyTypeObject *type, PyObject *args, PyObject *named)
{
    PyObject *source, *values[FIELD_COUNT] = {Py_None, Py_None, Py_None, Py_None, Py_None, Py_None};
    if (!PyArg_ParseTupleAndKeywords(args, named, "O|$OOOOOO:Selection", keywords, &source,
                                     &values[SERIES], &values[LEVEL], &values[PAGE], &values[INDEX],
                                     &values[REGION], &values[MPP]))
        return NULL;
    if (Py_IS_TYPE(source, type) || PyList_Check(source) || PyTuple_Check(source)) {
        raise_type_error("a selection is of one source", source);
        return NULL;
    }
    selection_object *selection = (selection_object *)PyType_GenericAlloc(type, 0);
    if (!selection)
        return NULL;
    selection->source = Py_NewRef(source);
    /* Without a cycle to look for, the collector need not visit a million of them. */
    if (PyUnicode_CheckExact(source) || PyBytes_CheckExact(source))
        PyObject_GC_UnTrack(selection);
    if (!keep_values(selection, values))
        Py_CLEAR(selection);
    return (PyObject *)selection;
}

static int selection_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(((selection_object *)self)->source);
    return 0;
}

static void selection_dealloc(PyObject *self)
{
    selection_object *selection = (selection_object *)self;
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_XDECREF(selection->source);
    Py_XDECREF(selection->positions);
    PyMem_Free(selection->index);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

PyObject *selected_source(PyObject *selection)
{
    return ((selection_object *)selection)->source;
}

void apply_selection(PyObject *object, wpx_source *source)
{
    const selection_object *selection = (selection_object *)object;
    source->is_selection = true;
    if (has(selection, PAGE)) {
        source->series = source->level = 0;
        source->by_page = true;
        source->page = selection->page;
    } else if (has(selection, SERIES) || has(selection, LEVEL)) {
        source->by_page = false;
        source->series = has(selection, SERIES) ? selection->series : source->series;
        source->level = has(selection, LEVEL) ? selection->level : source->level;
    }
    if (has(selection, INDEX))
        set_source_index(source, selection->index, selection->index_count, selection->positions);
    if (has(selection, REGION)) {
        source->has_bounds = false;
        source->has_region = source->draw_within_region = true;
        source->top = selection->region[0];
        source->left = selection->region[1];
        source->height = selection->region[2];
        source->width = selection->region[3];
    }
    if (has(selection, MPP))
        source->mpp = selection->mpp;
}

static PyObject *value_of(const selection_object *selection, int field)
{
    switch (has(selection, field) ? field : FIELD_COUNT) {
    case SERIES:
        return PyLong_FromSize_t(selection->series);
    case LEVEL:
        return PyLong_FromSize_t(selection->level);
    case PAGE:
        return PyLong_FromLongLong(selection->page);
    case INDEX:
        return index_tuple(selection->index, selection->index_count, selection->positions);
    case REGION:
        return integer_tuple(selection->region, 4);
    case MPP:
        return PyFloat_FromDouble(selection->mpp);
    default:
        return Py_NewRef(Py_None);
    }
}

static PyObject *selection_source(PyObject *self, void *unused)
{
    (void)unused;
    return Py_NewRef(selected_source(self));
}

static PyObject *selection_options(PyObject *self, void *unused)
{
    (void)unused;
    const selection_object *selection = (selection_object *)self;
    PyObject *options = PyDict_New();
    for (int i = 0; options && i < FIELD_COUNT; i++) {
        if (!has(selection, i))
            continue;
        PyObject *value = value_of(selection, i);
        if (!value || PyDict_SetItemString(options, keywords[1 + i], value) != 0)
            Py_CLEAR(options);
        Py_XDECREF(value);
    }
    return options;
}

static PyObject *selection_arguments(PyObject *self, PyObject *unused)
{
    (void)unused;
    return Py_BuildValue("(O)N", selected_source(self), selection_options(self, NULL));
}

/* Any other source may be an array, whose == is no answer. */
static int have_same_source(PyObject *one, PyObject *other)
{
    bool by_value = PyUnicode_Check(one) || PyBytes_Check(one) ||
                    PyObject_TypeCheck(one, part_type) || PyObject_HasAttrString(one, "__fspath__");
    return by_value && Py_TYPE(one) == Py_TYPE(other) ? PyObject_RichCompareBool(one, other, Py_EQ)
                                                      : one == other;
}

static PyObject *selection_compare(PyObject *self, PyObject *other, int operation)
{
    if (!Py_IS_TYPE(other, selection_type) || (operation != Py_EQ && operation != Py_NE))
        return Py_NewRef(Py_NotImplemented);
    PyObject *ours = selection_options(self, NULL);
    PyObject *theirs = ours ? selection_options(other, NULL) : NULL;
    int same = theirs ? PyObject_RichCompareBool(ours, theirs, Py_EQ) : -1;
    Py_XDECREF(ours);
    Py_XDECREF(theirs);
    if (same > 0)
        same = have_same_source(selected_source(self), selected_source(other));
    return same < 0 ? NULL : PyBool_FromLong(same == (operation == Py_EQ));
}

/* Slices and some sources have no hash, so an index counts by its starts and such a source not at
 * all. */
static Py_hash_t selection_hash(PyObject *self)
{
    const selection_object *it = (selection_object *)self;
    Py_hash_t of_source = PyObject_Hash(it->source);
    if (of_source == -1)
        PyErr_Clear();
    uint64_t of_index = 0;
    for (const wpx_index *index = it->index; index && index < it->index + it->index_count; index++)
        of_index = of_index * 1000003 + (uint64_t)index->start;
    PyObject *key = Py_BuildValue("nKNNNNN", of_source, (unsigned long long)of_index,
                                  value_of(it, SERIES), value_of(it, LEVEL), value_of(it, PAGE),
                                  value_of(it, REGION), value_of(it, MPP));
    Py_hash_t hash = key ? PyObject_Hash(key) : -1;
    Py_XDECREF(key);
    return hash;
}

static PyObject *selection_repr(PyObject *self)
{
    return call_helper(PY_SELECT, "describe", "(O)", self);
}

static PyGetSetDef properties[] = {
    {"source", selection_source, NULL, "What it is a selection of.", NULL},
    {"options", selection_options, NULL, "A new dict of the options that it has.", NULL},
    {0},
};

static PyMethodDef methods[] = {
    {"__getnewargs_ex__", selection_arguments, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "A source with options of its own, as select() makes it."},
    {Py_tp_new, (void *)selection_new},
    {Py_tp_traverse, (void *)selection_traverse},
    {Py_tp_dealloc, (void *)selection_dealloc},
    {Py_tp_richcompare, (void *)selection_compare},
    {Py_tp_hash, (void *)selection_hash},
    {Py_tp_repr, (void *)selection_repr},
    {Py_tp_getset, properties},
    {Py_tp_methods, methods},
    {0},
};

PyType_Spec selection_spec = {
    .name = "warpix.Selection",
    .basicsize = sizeof(selection_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
