/* The options series, level, index, page, region, bounds and mpp, to the fields of each wpx_source.
 */
#include "options.h"

#include <math.h>
#include <string.h>

bool parse_number(PyObject *object, const char *expectation, int64_t *value)
{
    if (!PyBool_Check(object) && parse_integer(object, value))
        return true;
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_TypeError))
        return false;
    PyErr_Clear();
    return wrong_type(expectation, object);
}

static bool parse_position(PyObject *object, const char *expectation, const char *member,
                           size_t *position)
{
    int64_t value;
    if (!parse_number(object, expectation, &value))
        return false;
    if (value < 0) {
        PyErr_Format(PyExc_ValueError, "%s from 0; to count from the end, use open(source).%s[%R]",
                     expectation, member, object);
        return false;
    }
    *position = (size_t)value;
    return true;
}

bool parse_series(PyObject *object, wpx_source *source)
{
    return parse_position(object, "series must be an integer", "series", &source->series);
}

bool parse_level(PyObject *object, wpx_source *source)
{
    return parse_position(object, "level must be an integer", "levels", &source->level);
}

bool parse_page(PyObject *object, wpx_source *source)
{
    source->by_page = true;
    return parse_number(object, "page must be an integer", &source->page);
}

static bool store_region(const int64_t numbers[4], wpx_source *source)
{
    source->has_region = true;
    source->top = numbers[0];
    source->left = numbers[1];
    source->height = numbers[2];
    source->width = numbers[3];
    if (source->height >= 0 && source->width >= 0)
        return true;
    PyErr_Format(PyExc_ValueError, "a region's height and width must not be negative: %lld x %lld",
                 (long long)source->height, (long long)source->width);
    return false;
}

bool parse_region(PyObject *object, wpx_source *source)
{
    static const char expectation[] = "region must be four integers: (top, left, height, width)";

    if (!PySequence_Check(object) || PyUnicode_Check(object) || PyBytes_Check(object))
        return wrong_type(expectation, object);
    PyObject *tuple = PySequence_Tuple(object);
    bool ok = tuple && PyTuple_Size(tuple) == 4;
    if (tuple && !ok)
        PyErr_Format(PyExc_ValueError, "%s, not %zd values", expectation, PyTuple_Size(tuple));

    int64_t numbers[4];
    for (int i = 0; ok && i < 4; i++)
        ok = parse_number(PyTuple_GetItem(tuple, i), expectation, &numbers[i]);
    Py_XDECREF(tuple);
    return ok && store_region(numbers, source);
}

bool parse_bounds(PyObject *object, wpx_source *source)
{
    double *to = source->bounds;
    PyObject *checked = call_helper(PY_CHECKS, "bounds", "(O)", object);
    source->has_bounds =
        checked && PyArg_ParseTuple(checked, "dddd", &to[0], &to[1], &to[2], &to[3]);
    Py_XDECREF(checked);
    return source->has_bounds;
}

bool parse_mpp(PyObject *object, wpx_source *source)
{
    static const char expectation[] = "mpp must be a positive number of microns per pixel";

    if (!PyFloat_CheckExact(object) && is_bool(object))
        return wrong_type(expectation, object);
    source->mpp = PyFloat_AsDouble(object);
    if (source->mpp > 0 && isfinite(source->mpp))
        return true;
    if (!PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_Clear();
        PyErr_Format(PyExc_ValueError, "%s, not %R", expectation, object);
    } else if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        raise_type_error(expectation, object);
    }
    return false;
}

bool has_one_each(const char *name, Py_ssize_t length, const source_list *list)
{
    if ((size_t)length == list->count)
        return true;
    PyErr_Format(PyExc_ValueError,
                 "%s has %zd values for %zu sources (a list has one per source; a tuple is one)",
                 name, length, list->count);
    return false;
}

/* `table` is a C-ordered (N, 4) buffer of int64. */
static bool store_regions(PyObject *table, source_list *list)
{
    Py_buffer buffer;
    if (PyObject_GetBuffer(table, &buffer, PyBUF_SIMPLE) != 0)
        return false;
    int64_t row[4];
    bool ok = has_one_each("region", buffer.len / (Py_ssize_t)sizeof row, list);
    for (size_t i = 0; ok && i < list->count; i++) {
        memcpy(row, (const char *)buffer.buf + i * sizeof row, sizeof row);
        ok = store_region(row, &list->sources[i]);
    }
    PyBuffer_Release(&buffer);
    return ok;
}

bool set_all(PyObject *value, parse_field *parse, source_list *list)
{
    wpx_source unused = {0}; /* a wrong value is wrong for an empty batch too */
    if (list->count == 0)
        return parse(value, &unused);
    for (size_t i = 0; i < list->count; i++)
        if (!parse(value, &list->sources[i]))
            return false;
    return true;
}

/* `values` is a list. Its items may be None. */
static bool set_each(PyObject *values, const char *name, parse_field *parse, source_list *list)
{
    PyObject *tuple = PyList_AsTuple(values); /* an item's __index__ could change the list */
    bool ok = tuple && has_one_each(name, PyTuple_Size(tuple), list);
    for (size_t i = 0; ok && i < list->count; i++) {
        PyObject *value = PyTuple_GetItem(tuple, (Py_ssize_t)i);
        ok = value == Py_None || parse(value, &list->sources[i]);
    }
    Py_XDECREF(tuple);
    return ok;
}

bool set_per_source(PyObject *given, const char *name, parse_field *parse, source_list *list)
{
    if (PyLong_Check(given) || PyTuple_Check(given))
        return set_all(given, parse, list);

    PyObject *plain = call_helper(PY_FRAMEWORKS, "per_source", "(Os)", given, name);
    bool ok =
        plain && (PyList_Check(plain)        ? set_each(plain, name, parse, list)
                  : PyByteArray_Check(plain) ? store_regions(plain, list)
                                             : plain == Py_None || set_all(plain, parse, list));
    Py_XDECREF(plain);
    return ok;
}

bool set_region(PyObject *object, read_arguments *to)
{
    if (!to->in_batch)
        return set_all(object, parse_region, to->list);
    PyObject *packed = call_helper(PY_FRAMEWORKS, "random_regions", "(O)", object);
    bool ok =
        packed && (packed == Py_None ? set_per_source(object, "region", parse_region, to->list)
                                     : set_random_regions(packed, to->list, to->options));
    Py_XDECREF(packed);
    return ok;
}

bool set_index(PyObject *object, read_arguments *to)
{
    source_list *list = to->list;
    size_t count;
    PyObject *positions = NULL;
    if (!parse_indices(object, list->index, &count, &positions)) {
        Py_XDECREF(positions);
        return false;
    }
    for (size_t i = 0; i < list->count; i++)
        set_source_index(&list->sources[i], list->index, count, positions);
    return !positions || keep_alive(list, positions);
}

/* Whether source `i` has a value. By now a list has the right length, unless code changed it. */
static bool is_given(PyObject *option, size_t i)
{
    bool listed = PyList_Check(option) && (Py_ssize_t)i < PyList_Size(option);
    return (listed ? PyList_GetItem(option, (Py_ssize_t)i) : option) != Py_None;
}

/* An open series or page counts as if its numbers were options, but a page can be sliced. */
static bool check_pages(PyObject *series, PyObject *level, PyObject *index, PyObject *page,
                        const source_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const wpx_source *source = &list->sources[i];
        if (source->by_page && (source->series || source->level || series != Py_None ||
                                is_given(level, i) || (index != Py_None && is_given(page, i)))) {
            PyErr_SetString(PyExc_ValueError, "give either page, or series, level and index");
            return false;
        }
    }
    return true;
}

bool select_part(PyObject *series, PyObject *level, PyObject *index, PyObject *page,
                 wpx_source *source)
{
    source_list one = {.sources = source, .count = 1};
    return (series == Py_None || parse_series(series, source)) &&
           (level == Py_None || parse_level(level, source)) &&
           (page == Py_None || parse_page(page, source)) &&
           check_pages(series, level, index, page, &one);
}

bool check_selection(const read_arguments *arguments)
{
    return check_pages(given_option(arguments, "series"), given_option(arguments, "level"),
                       given_option(arguments, "index"), given_option(arguments, "page"),
                       arguments->list);
}
