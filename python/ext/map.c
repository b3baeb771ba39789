/* The fields of wpx_metadata for maps, to and from the plain tuple of warpix._map_metadata. Lists
 * of numbers are bytes there. */
#include "write.h"

static PyObject *numbers_object(const void *values, size_t count, size_t size)
{
    return PyBytes_FromStringAndSize(values ? values : "", values ? (Py_ssize_t)(count * size) : 0);
}

static PyObject *items_object(const wpx_metadata *it)
{
    PyObject *list = PyList_New((Py_ssize_t)it->item_count);
    for (size_t i = 0; list && i < it->item_count; i++) {
        const wpx_metadata_item *item = &it->items[i];
        PyObject *row = Py_BuildValue("NNNn", text_object(item->name), text_object(item->value),
                                      text_object(item->domain), (Py_ssize_t)item->band);
        if (!row || PyList_SetItem(list, (Py_ssize_t)i, row) != 0)
            Py_CLEAR(list);
    }
    return list;
}

PyObject *map_tuple(const wpx_metadata *it)
{
    size_t bands = it->band_count;
    if (!it->geo_key_count && !it->control_point_count && !it->rpc && !bands &&
        !it->colormap_count && !it->item_count && !it->has_mask_band)
        return Py_NewRef(Py_None);
    return Py_BuildValue(
        "NNNNNnNNNNNNO", numbers_object(it->geo_keys, it->geo_key_count, sizeof *it->geo_keys),
        numbers_object(it->geo_doubles, it->geo_double_count, sizeof(double)),
        numbers_object(it->geo_text, it->geo_text_size, 1),
        numbers_object(it->control_points, it->control_point_count, sizeof *it->control_points),
        numbers_object(it->rpc, WPX_RPC_COUNT, sizeof(double)), (Py_ssize_t)bands,
        numbers_object(it->scales, bands, sizeof(double)),
        numbers_object(it->offsets, bands, sizeof(double)),
        text_list(it->band_units, it->band_units ? bands : 0),
        text_list(it->band_meanings, it->band_meanings ? bands : 0),
        numbers_object(it->colormap, it->colormap_count, sizeof *it->colormap), items_object(it),
        it->has_mask_band ? Py_True : Py_False);
}

/* Returns the numbers in a bytes object, or NULL if there are none. `count` may be NULL. */
static const void *numbers_in(PyObject *bytes, size_t size, size_t *count)
{
    size_t found = (size_t)PyBytes_Size(bytes) / size;
    if (count)
        *count = found;
    return found ? PyBytes_AsString(bytes) : NULL;
}

static bool parse_items(PyObject *tuple, wpx_metadata *it)
{
    wpx_metadata_item *items = allocate_for(tuple, sizeof *items);
    it->items = items;
    it->item_count = (size_t)PyTuple_Size(tuple);
    for (Py_ssize_t i = 0; items && i < PyTuple_Size(tuple); i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "sszn", &items[i].name, &items[i].value,
                              &items[i].domain, &items[i].band))
            return false;
    return items != NULL;
}

bool parse_map(PyObject *tuple, wpx_metadata *it)
{
    PyObject *keys, *doubles, *text, *points, *rpc, *scales, *offsets, *units, *meanings, *colormap,
        *items;
    int has_mask_band;
    if (!PyArg_ParseTuple(tuple, "SSSSSnSSO!O!SO!p", &keys, &doubles, &text, &points, &rpc,
                          &it->band_count, &scales, &offsets, &PyTuple_Type, &units, &PyTuple_Type,
                          &meanings, &colormap, &PyTuple_Type, &items, &has_mask_band))
        return false;
    it->geo_keys = numbers_in(keys, sizeof *it->geo_keys, &it->geo_key_count);
    it->geo_doubles = numbers_in(doubles, sizeof(double), &it->geo_double_count);
    it->geo_text = numbers_in(text, 1, &it->geo_text_size);
    it->control_points = numbers_in(points, sizeof *it->control_points, &it->control_point_count);
    it->rpc = numbers_in(rpc, WPX_RPC_COUNT * sizeof(double), NULL);
    it->scales = numbers_in(scales, sizeof(double), NULL);
    it->offsets = numbers_in(offsets, sizeof(double), NULL);
    it->colormap = numbers_in(colormap, sizeof *it->colormap, &it->colormap_count);
    it->has_mask_band = has_mask_band;
    return (PyTuple_Size(units) == 0 || parse_texts(units, &it->band_units)) &&
           (PyTuple_Size(meanings) == 0 || parse_texts(meanings, &it->band_meanings)) &&
           parse_items(items, it);
}

void free_map(wpx_metadata *it)
{
    PyMem_Free((void *)it->band_units);
    PyMem_Free((void *)it->band_meanings);
    PyMem_Free((void *)it->items);
}
