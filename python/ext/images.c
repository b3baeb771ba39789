/* Python objects to the views that are encoded or transformed. What resident.c cannot describe goes
 * through warpix._pixels. */
#include "write.h"

#include <string.h>

static bool reserve(image_list *list, size_t capacity)
{
    if (capacity <= list->capacity)
        return true;
    wpx_view *views = capacity > PY_SSIZE_T_MAX / sizeof *views
                          ? NULL
                          : PyMem_Realloc(list->views, capacity * sizeof *views);
    if (!views)
        return PyErr_NoMemory() != NULL;
    list->views = views;
    list->capacity = capacity;
    return true;
}

/* `index` is for messages, and -1 outside a batch. */
static bool describe(PyObject *object, Py_ssize_t index, source_list *held, wpx_view *view)
{
    bool described;
    if (!describe_resident(held, object, view, &described))
        return false;
    if (described)
        return keep_alive(held, Py_NewRef(object));

    PyObject *array = call_helper(PY_PIXELS, "finished", "(On)", object, index);
    if (!keep_alive(held, array))
        return false;
    *view = *wpx_array_view(((array_object *)array)->array);
    return true;
}

bool gather_image(PyObject *object, image_list *list)
{
    list->count = 1;
    return reserve(list, 1) && describe(object, -1, &list->held, list->views);
}

static bool describe_item(PyObject *item, image_list *list)
{
    wpx_view *view = &list->views[list->count];
    if (item != Py_None || !list->takes_none)
        return describe(item, (Py_ssize_t)list->count, &list->held, view);
    *view = (wpx_view){0};
    return true;
}

bool gather_images(PyObject *iterable, image_list *list)
{
    list->held.generated = !PyList_CheckExact(iterable) && !PyTuple_CheckExact(iterable);
    PyObject *iterator = PyObject_GetIter(iterable), *item;
    bool ok =
        iterator && reserve(list, list->held.generated ? 64 : (size_t)PyObject_Size(iterable));
    while (ok && (item = PyIter_Next(iterator))) {
        ok = (list->count < list->capacity || reserve(list, 2 * list->capacity + 1)) &&
             describe_item(item, list);
        list->count++;
        Py_DECREF(item);
    }
    Py_XDECREF(iterator);
    return ok && !PyErr_Occurred();
}

bool gather_stacked(PyObject *object, image_list *list)
{
    wpx_view view;
    if (!describe(object, -1, &list->held, &view))
        return false;
    if (view.ndim < 3) {
        PyErr_Format(PyExc_ValueError,
                     "an array of images needs at least 3 axes, not %d; put one image in a list",
                     view.ndim);
        return false;
    }
    size_t count = (size_t)view.shape[0];
    int64_t step = is_empty(&view) ? 0 : view.strides[0];
    if (!reserve(list, count))
        return false;
    view.ndim--;
    memmove(view.shape, view.shape + 1, (size_t)view.ndim * sizeof *view.shape);
    memmove(view.strides, view.strides + 1, (size_t)view.ndim * sizeof *view.strides);
    for (; list->count < count; list->count++) {
        list->views[list->count] = view;
        view.data = (void *)((uintptr_t)view.data + (uintptr_t)step);
    }
    return true;
}

void free_images(image_list *list)
{
    PyMem_Free(list->views);
    free_sources(&list->held);
}
