/* The plain values that warpix._settings has checked, to wpx_write_options. */
#include "write.h"

void *allocate_for(PyObject *tuple, size_t item_size)
{
    void *items = PyMem_Calloc((size_t)PyTuple_Size(tuple), item_size);
    return items ? items : PyErr_NoMemory();
}

/* Each is (axis, size, unit or None). */
static bool parse_steps(PyObject *steps, wpx_metadata *metadata)
{
    if (PyTuple_Size(steps) > WPX_MAX_DIMS) {
        PyErr_Format(PyExc_ValueError, "pixel_size has more than %d axes", WPX_MAX_DIMS);
        return false;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(steps); i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(steps, i), "cdz", &metadata->size_axes[i],
                              &metadata->pixel_size[i], &metadata->units[i]))
            return false;
    return true;
}

bool parse_texts(PyObject *tuple, const char *const **texts)
{
    const char **names = (const char **)allocate_for(tuple, sizeof *names);
    *texts = names;
    for (Py_ssize_t i = 0; names && i < PyTuple_Size(tuple); i++)
        if (!PyArg_Parse(PyTuple_GetItem(tuple, i), "s", &names[i]))
            return false;
    return names != NULL;
}

static bool parse_metadata(PyObject *tuple, wpx_metadata *metadata)
{
    PyObject *steps, *names, *transform, *nodata, *map;
    Py_ssize_t profile_size;
    double *t = metadata->transform;
    metadata->struct_size = sizeof *metadata;
    if (!PyArg_ParseTuple(tuple, "O!O!zz#OiOO!", &PyTuple_Type, &steps, &PyTuple_Type, &names,
                          &metadata->description, &metadata->icc_profile, &profile_size, &transform,
                          &metadata->epsg, &nodata, &PyTuple_Type, &map))
        return false;
    metadata->icc_profile_size = (size_t)profile_size;
    metadata->has_transform = transform != Py_None;
    metadata->has_nodata = nodata != Py_None;
    metadata->channel_name_count = (size_t)PyTuple_Size(names);
    return parse_steps(steps, metadata) && parse_texts(names, &metadata->channel_names) &&
           parse_map(map, metadata) &&
           (transform == Py_None ||
            PyArg_Parse(transform, "(dddddd)", &t[0], &t[1], &t[2], &t[3], &t[4], &t[5])) &&
           (nodata == Py_None || (PyArg_Parse(nodata, "d", &metadata->nodata) &&
                                  parse_integer_bits(nodata, &metadata->nodata_bits)));
}

/* Each is (code, type, count, bytes). */
static bool parse_tags(PyObject *tuple, wpx_write_options *options)
{
    wpx_tag_value *tags = allocate_for(tuple, sizeof *tags);
    options->tags = tags;
    options->tag_count = (size_t)PyTuple_Size(tuple);
    for (Py_ssize_t i = 0; tags && i < PyTuple_Size(tuple); i++) {
        Py_ssize_t size;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, i), "HHky#", &tags[i].code, &tags[i].type,
                              &tags[i].count, &tags[i].values, &size))
            return false;
    }
    return tags != NULL;
}

/* The dict's value at `key` is parsed by `format`, unless there is none. */
#define TAKE(key, format, ...)                                                                     \
    (!(value = PyDict_GetItemString(dict, key)) || PyArg_Parse(value, format, __VA_ARGS__))

static bool parse_jpeg(PyObject *dict, wpx_write_options *it)
{
    PyObject *value;
    int optimize = 0;
    bool ok = TAKE("quality", "i", &it->quality) && TAKE("subsampling", "i", &it->subsampling) &&
              TAKE("optimize", "p", &optimize) &&
              TAKE("restart_marker_blocks", "I", &it->restart_blocks) &&
              TAKE("restart_marker_rows", "I", &it->restart_rows) &&
              TAKE("exif", "y#", &it->exif, &it->exif_size) &&
              TAKE("comment", "y#", &it->comment, &it->comment_size);
    it->optimize = optimize;
    return ok;
}

static bool parse_tiff(PyObject *dict, wpx_write_options *it)
{
    PyObject *value, *tags = NULL;
    int bigtiff = 0, keep_partial = 0;
    bool ok =
        TAKE("name", "s", &it->name) && TAKE("description", "y", &it->description) &&
        TAKE("compression", "i", &it->compression) && TAKE("predictor", "i", &it->predictor) &&
        TAKE("tile", "(II)", &it->tile_height, &it->tile_width) &&
        TAKE("rowsperstrip", "I", &it->rows_per_strip) && TAKE("kind", "i", &it->kind) &&
        TAKE("bigtiff", "p", &bigtiff) && TAKE("levels", "i", &it->levels) &&
        TAKE("reduction", "i", &it->reduction) &&
        TAKE("resolutionunit", "i", &it->resolution_unit) &&
        TAKE("photometric", "i", &it->photometric) && TAKE("extrasamples", "i", &it->alpha) &&
        TAKE("keep_partial", "p", &keep_partial) && TAKE("extratags", "O!", &PyTuple_Type, &tags);
    it->bigtiff = bigtiff;
    it->keep_partial = keep_partial;
    return ok && (!tags || parse_tags(tags, it));
}

/* True stands for a mask whose rows follow. */
static bool parse_mask(PyObject *mask, write_settings *settings)
{
    settings->options.mask_follows = mask == Py_True;
    if (!mask || mask == Py_True)
        return true;
    image_list *list = settings->mask = PyMem_Calloc(1, sizeof *list);
    if (!list)
        return PyErr_NoMemory() != NULL;
    list->held.stream = settings->options.stream;
    bool ok = gather_image(mask, list);
    settings->options.mask = list->views;
    return ok;
}

bool parse_settings(PyObject *dict, write_settings *settings)
{
    wpx_write_options *it = &settings->options;
    PyObject *value, *device = Py_None, *stream = Py_None, *metadata = NULL;
    int fallback = 1, replaces_source = 0;
    it->struct_size = sizeof *it;
    bool ok = TAKE("format", "i", &it->format) && TAKE("device", "O", &device) &&
              TAKE("stream", "O", &stream) && TAKE("fallback", "p", &fallback) &&
              TAKE("axes", "s", &it->axes) && TAKE("layout", "i", &it->layout) &&
              TAKE("metadata", "O!", &PyTuple_Type, &metadata) &&
              TAKE("resolution", "(dd)", &it->resolution[0], &it->resolution[1]) &&
              TAKE("value_range", "(dd)", &it->value_range[0], &it->value_range[1]) &&
              TAKE("level", "i", &it->compression_level) &&
              TAKE("replaces_source", "p", &replaces_source) &&
              TAKE("colormap", "y#", &it->colormap, &it->colormap_count) && parse_jpeg(dict, it) &&
              (it->format != WPX_FORMAT_TIFF || parse_tiff(dict, it));
    it->colormap_count /= sizeof *it->colormap;
    it->replaces_source = replaces_source;
    it->no_fallback = !fallback;
    it->metadata = metadata ? &settings->metadata : NULL;
    it->progress = check_signals;
    it->warning = &settings->warning;
    return ok && parse_device(device, &it->device) && parse_any_stream(stream, &it->stream) &&
           (!metadata || parse_metadata(metadata, &settings->metadata)) &&
           parse_mask(PyDict_GetItemString(dict, "mask"), settings);
}

bool warn_of_settings(const write_settings *settings)
{
    return settings->warning.status == WPX_OK || warn_of_omission(&settings->warning);
}

void free_settings(write_settings *settings)
{
    PyMem_Free((void *)settings->options.tags);
    PyMem_Free((void *)settings->metadata.channel_names);
    free_map(&settings->metadata);
    if (settings->mask)
        free_images(settings->mask);
    PyMem_Free(settings->mask);
}
