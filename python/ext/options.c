/* The table of the reading options, which warpix._options shows to the rest of the package. */
#include "options.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* ---- Parsers. geometry.c, ops.c and part_options.c have the others ---- */

static bool set_device(PyObject *object, read_arguments *to)
{
    return parse_device(object, &to->options->device);
}

static bool set_stream(PyObject *object, read_arguments *to)
{
    return parse_any_stream(object, &to->options->stream);
}

static bool set_mode(PyObject *object, read_arguments *to)
{
    static const char *const names[] = {"L", "RGB", "RGBA", "Y", NULL};

    int choice;
    bool ok = parse_choice(object, names, "mode must be 'L', 'RGB', 'RGBA' or 'Y'", &choice);
    to->options->mode = (wpx_mode)choice;
    return ok;
}

static bool set_background(PyObject *object, read_arguments *to)
{
    uint8_t *colour = to->options->background;
    PyObject *checked = call_helper(PY_CHECKS, "colour", "(sO)", "background", object);
    bool ok = checked && PyArg_ParseTuple(checked, "bbb", &colour[0], &colour[1], &colour[2]);
    Py_XDECREF(checked);
    to->options->has_background = true;
    return ok;
}

static bool set_layout(PyObject *object, read_arguments *to)
{
    static const char *const names[] = {"HWC", "CHW", NULL};

    int choice;
    bool ok = parse_choice(object, names, "layout must be 'HWC' or 'CHW'", &choice);
    to->options->layout = (wpx_layout)choice;
    return ok;
}

static bool set_io(PyObject *object, read_arguments *to)
{
    return parse_io(object, &to->options->io);
}

static bool set_full_depth(PyObject *object, read_arguments *to)
{
    return parse_flag(object, "full_depth must be True or False", &to->options->full_depth);
}

static bool set_orient(PyObject *object, read_arguments *to)
{
    return parse_flag(object, "orient must be True or False", &to->options->orient);
}

static bool set_dtype(PyObject *object, read_arguments *to)
{
    wpx_dtype *dtype = &to->options->dtype;
    if (PyUnicode_Check(object))
        *dtype = dtype_by_name(object);
    if (*dtype == WPX_DTYPE_DEFAULT) {
        PyObject *name = call_helper(PY_FRAMEWORKS, "dtype_name", "(O)", object);
        if (!name)
            return false;
        *dtype = dtype_by_name(name);
        Py_DECREF(name);
    }
    if (*dtype == WPX_DTYPE_DEFAULT || *dtype > WPX_FLOAT64) {
        PyErr_Format(PyExc_ValueError,
                     "dtype must be an integer type, float16, bfloat16, float32 or float64, not %R",
                     object);
        return false;
    }
    return true;
}

static bool parse_float(PyObject *object, const char *name, const char *expectation, float *value)
{
    double wide = PyFloat_AsDouble(object);
    if (wide == -1.0 && PyErr_Occurred()) {
        if (PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Clear();
            return wrong_type(expectation, object);
        }
        if (!PyErr_ExceptionMatches(PyExc_OverflowError))
            return false;
        PyErr_Clear();
        wide = INFINITY;
    }
    if (!(fabs(wide) <= FLT_MAX)) {
        PyErr_Format(PyExc_ValueError, "%s must be finite in float32, not %R", name, object);
        return false;
    }
    *value = (float)wide;
    return true;
}

static bool set_scale(PyObject *object, read_arguments *to)
{
    wpx_read_options *options = to->options;
    if (is_bool(object)) {
        options->scaling = PyObject_IsTrue(object) > 0 ? WPX_SCALE_UNIT : WPX_SCALE_NONE;
        return true;
    }
    options->scaling = WPX_SCALE_FACTOR;
    return parse_float(object, "scale", "scale must be True, False or a number",
                       &options->scale_factor);
}

static bool parse_per_channel(PyObject *object, const char *name, const float **values,
                              size_t *count)
{
    PyObject *tuple = PyTuple_Check(object) || PyList_Check(object)
                          ? PySequence_Tuple(object)
                          : call_helper(PY_FRAMEWORKS, "channel_values", "(O)", object);
    if (!tuple)
        return false;

    Py_ssize_t length = PyTuple_Size(tuple);
    float *floats = length > 0 ? PyMem_Calloc((size_t)length, sizeof *floats) : NULL;
    if (length == 0)
        PyErr_Format(PyExc_ValueError, "%s is empty: give one number, or one per channel", name);
    else if (!floats)
        PyErr_NoMemory();
    *values = floats;
    *count = (size_t)length;

    bool ok = floats != NULL;
    for (Py_ssize_t i = 0; ok && i < length; i++)
        ok = parse_float(PyTuple_GetItem(tuple, i), name, "mean and std must hold numbers",
                         &floats[i]);
    Py_DECREF(tuple);
    return ok;
}

static bool set_mean(PyObject *object, read_arguments *to)
{
    return parse_per_channel(object, "mean", &to->options->mean, &to->options->mean_count);
}

static bool set_std(PyObject *object, read_arguments *to)
{
    wpx_read_options *options = to->options;
    if (!parse_per_channel(object, "std", &options->std, &options->std_count))
        return false;
    for (size_t i = 0; i < options->std_count; i++) {
        if (options->std[i] == 0) {
            PyErr_SetString(PyExc_ValueError, "std must not be zero");
            return false;
        }
    }
    return true;
}

/* Takes the colour that `object` is, if it is one. */
static bool try_fill_colour(PyObject *object, wpx_read_options *options)
{
    if (PyFloat_Check(object) || PyLong_Check(object))
        return true;
    PyObject *colour = call_helper(PY_CHECKS, "fill_colour", "(O)", object);
    double *values = options->fill_colour;
    bool ok =
        colour && PyArg_ParseTuple(colour, "|dddd", &values[0], &values[1], &values[2], &values[3]);
    options->fill_colour_count = ok ? (size_t)PyTuple_Size(colour) : 0;
    Py_XDECREF(colour);
    return ok;
}

static bool set_fill(PyObject *object, read_arguments *to)
{
    wpx_read_options *options = to->options;
    if (!try_fill_colour(object, options) || options->fill_colour_count > 0)
        return options->fill_colour_count > 0;
    options->has_fill = true;
    options->fill = PyFloat_AsDouble(object);
    if (options->fill != -1.0 || !PyErr_Occurred())
        return parse_integer_bits(object, &options->fill_bits);
    if (PyErr_ExceptionMatches(PyExc_OverflowError)) {
        PyErr_SetString(PyExc_ValueError, "fill is too large for any dtype");
    } else if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        raise_type_error("fill must be one real number, or a colour", object);
    }
    return false;
}

static bool set_salvage(PyObject *object, read_arguments *to)
{
    return parse_salvage(object, &to->options->salvage, &to->options->strict);
}

static bool set_max_pixels(PyObject *object, read_arguments *to)
{
    return parse_limit(object, "max_pixels must be a positive integer or None",
                       &to->options->max_pixels);
}

/* _core.MAX_SCANS, which the signatures have as their default. Only this very object stands for an
 * option that was left out, so a caller's own 1000 holds for large images too. */
static PyObject *default_max_scans;

static bool set_max_scans(PyObject *object, read_arguments *to)
{
    if (object == default_max_scans)
        return true;
    uint64_t limit;
    bool ok = parse_limit(object, "max_scans must be a positive integer or None", &limit);
    to->options->max_scans = limit > UINT32_MAX ? UINT32_MAX : (uint32_t)limit;
    return ok;
}

static bool set_fallback(PyObject *object, read_arguments *to)
{
    bool fallback = true;
    bool ok = parse_flag(object, "fallback must be True or False", &fallback);
    to->options->no_fallback = !fallback;
    return ok;
}

static bool set_other(PyObject *object, read_arguments *to)
{
    to->other = object;
    if (PyUnicode_Check(object) && PyUnicode_CompareWithASCIIString(object, "pillow") == 0) {
        to->options->other_as_fallback = true;
        return true;
    }
    /* The Loader's Pillow decoder has this attribute. It gets only files that we cannot read, or
     * would read otherwise. */
    to->options->other_as_fallback = to->options->other_is_pillow =
        PyObject_HasAttrString(object, "_warpix_fallback");
    return PyCallable_Check(object) ||
           wrong_type("other must be 'pillow', or a function from a file's bytes to an array",
                      object);
}

static bool set_storage_options(PyObject *object, read_arguments *to)
{
    to->list->storage_options = object;
    return true;
}

static bool parse_max_pages(PyObject *object, wpx_source *source)
{
    return parse_limit(object, "max_pages must be a positive integer or None", &source->max_pages);
}

static bool parse_max_tags(PyObject *object, wpx_source *source)
{
    return parse_limit(object, "max_tags must be a positive integer or None", &source->max_tags);
}

static bool parse_max_metadata_bytes(PyObject *object, wpx_source *source)
{
    return parse_limit(object, "max_metadata_bytes must be a positive integer or None",
                       &source->max_metadata_bytes);
}

/* ---- The table ---- */

/* What an option applies to. */
typedef enum option_scope {
    CALL,        /* the whole call; it is parsed before the sources are gathered */
    FILE_LIMIT,  /* the opening of each file, so open() and info() apply it too */
    ALL_SOURCES, /* the sources, which share one value */
    EACH_SOURCE  /* the sources, and read_batch() also takes a value for each */
} option_scope;

/* What an option decides. Dask, xarray and the Loader treat an option by its topic. */
typedef enum option_topic {
    ROUTE,   /* how and where the work is done */
    LIMIT,   /* which files are refused */
    PIXELS,  /* the channels and values of each pixel */
    PART,    /* which part of the file is read, so that a file object need not be read whole */
    GEOMETRY /* where the pixels go, and what depends on the whole image */
} option_topic;

/* The values that mean the same as leaving an option out. The parser never sees them. */
typedef enum option_unset { UNSET_BY_NONE, UNSET_BY_NONE_OR_FALSE, UNSET_BY_NOTHING } option_unset;

typedef struct option_row {
    const char *name;
    option_scope scope;
    option_topic topic;
    /* A row has one of these two parsers. `field` runs once for each source. */
    bool (*set)(PyObject *object, read_arguments *to);
    parse_field *field;
    option_unset unset;
} option_row;

/* The options are parsed in this order. One that is left out keeps the zero of its field in
 * warpix.h, so its default in read()'s signature must mean the same. */
static const option_row rows[] = {
    {"device", CALL, ROUTE, .set = set_device},
    {"stream", CALL, ROUTE, .set = set_stream},
    {"mode", CALL, PIXELS, .set = set_mode},
    {"background", CALL, PIXELS, .set = set_background},
    {"layout", CALL, PIXELS, .set = set_layout},
    {"io", CALL, ROUTE, .set = set_io},
    {"orient", CALL, GEOMETRY, .set = set_orient, .unset = UNSET_BY_NOTHING},
    {"full_depth", CALL, PIXELS, .set = set_full_depth, .unset = UNSET_BY_NONE_OR_FALSE},
    {"dtype", CALL, PIXELS, .set = set_dtype},
    {"scale", CALL, PIXELS, .set = set_scale},
    {"mean", CALL, PIXELS, .set = set_mean},
    {"std", CALL, PIXELS, .set = set_std},
    {"fill", CALL, GEOMETRY, .set = set_fill},
    {"salvage", CALL, ROUTE, .set = set_salvage},
    {"max_pixels", CALL, LIMIT, .set = set_max_pixels, .unset = UNSET_BY_NOTHING},
    {"max_scans", CALL, LIMIT, .set = set_max_scans, .unset = UNSET_BY_NOTHING},
    {"fallback", CALL, ROUTE, .set = set_fallback, .unset = UNSET_BY_NOTHING},
    {"other", CALL, ROUTE, .set = set_other},
    {"storage_options", CALL, ROUTE, .set = set_storage_options},
    {"pillow_version", CALL, GEOMETRY, .set = set_pillow_version},
    {"resize", EACH_SOURCE, GEOMETRY, .field = parse_resize},
    {"fit", EACH_SOURCE, GEOMETRY, .field = parse_fit},
    {"interpolation", EACH_SOURCE, GEOMETRY, .field = parse_interpolation},
    {"center_crop", EACH_SOURCE, GEOMETRY, .field = parse_center_crop},
    {"crop_rounding", EACH_SOURCE, GEOMETRY, .field = parse_crop_rounding},
    {"flip", EACH_SOURCE, GEOMETRY, .field = parse_flip, .unset = UNSET_BY_NONE_OR_FALSE},
    {"ops", EACH_SOURCE, GEOMETRY, .set = set_ops},
    {"pad", EACH_SOURCE, GEOMETRY, .field = parse_pad},
    {"pad_at", EACH_SOURCE, GEOMETRY, .field = parse_pad_at},
    {"max_pages", FILE_LIMIT, LIMIT, .field = parse_max_pages, .unset = UNSET_BY_NOTHING},
    {"max_tags", FILE_LIMIT, LIMIT, .field = parse_max_tags, .unset = UNSET_BY_NOTHING},
    {"max_metadata_bytes", FILE_LIMIT, LIMIT, .field = parse_max_metadata_bytes,
     .unset = UNSET_BY_NOTHING},
    {"level", EACH_SOURCE, PART, .field = parse_level},
    {"page", EACH_SOURCE, PART, .field = parse_page},
    {"region", EACH_SOURCE, PART, .set = set_region},
    {"bounds", EACH_SOURCE, PART, .field = parse_bounds},
    {"mpp", EACH_SOURCE, PART, .field = parse_mpp},
    {"series", ALL_SOURCES, PART, .field = parse_series},
    {"index", ALL_SOURCES, PART, .set = set_index},
};

enum { ROW_COUNT = sizeof rows / sizeof *rows };
_Static_assert((int)ROW_COUNT <= MAX_OPTIONS, "read_arguments.given has a bit for each row");

/* A dict from each option's name to its position in `rows`. */
static PyObject *row_numbers;

static bool add_row(PyObject *described, int number)
{
    static const char *const scopes[] = {[CALL] = "call",
                                         [FILE_LIMIT] = "file limit",
                                         [ALL_SOURCES] = "all sources",
                                         [EACH_SOURCE] = "each source"};
    static const char *const topics[] = {[ROUTE] = "route",
                                         [LIMIT] = "limit",
                                         [PIXELS] = "pixels",
                                         [PART] = "part",
                                         [GEOMETRY] = "geometry"};

    const option_row *row = &rows[number];
    PyObject *position = PyLong_FromLong(number);
    PyObject *traits = Py_BuildValue("ss", scopes[row->scope], topics[row->topic]);
    bool ok = position && traits && PyDict_SetItemString(row_numbers, row->name, position) == 0 &&
              PyDict_SetItemString(described, row->name, traits) == 0;
    Py_XDECREF(position);
    Py_XDECREF(traits);
    return ok;
}

bool add_option_table(PyObject *module)
{
    row_numbers = PyDict_New();
    PyObject *described = row_numbers ? PyDict_New() : NULL;
    bool ok = described != NULL;
    for (int i = 0; ok && i < ROW_COUNT; i++)
        ok = add_row(described, i);
    ok = ok && PyModule_AddObjectRef(module, "OPTIONS", described) == 0 && add_op_names(module);
    Py_XDECREF(described);
    default_max_scans = ok ? PyLong_FromLong(WPX_DEFAULT_MAX_SCANS) : NULL;
    return default_max_scans && PyModule_AddObjectRef(module, "MAX_SCANS", default_max_scans) == 0;
}

/* ---- Applying the table ---- */

static bool is_unset(const option_row *row, const PyObject *value)
{
    return value == Py_None ? row->unset != UNSET_BY_NOTHING
                            : value == Py_False && row->unset == UNSET_BY_NONE_OR_FALSE;
}

/* Finds the row of each option in `dict`. */
static bool collect(PyObject *dict, read_arguments *to)
{
    if (!PyDict_Check(dict))
        return wrong_type("the options must be a dict", dict);
    PyObject *name, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &name, &value);) {
        PyObject *position = PyDict_GetItemWithError(row_numbers, name);
        if (!position && PyErr_Occurred())
            return false;
        long number = position ? PyLong_AsLong(position) : -1;
        if (number < 0 || is_unset(&rows[number], value))
            continue;
        to->given |= (uint64_t)1 << number;
        to->values[number] = value;
        to->selects_part |= rows[number].topic == PART;
    }
    return true;
}

PyObject *given_option(const read_arguments *arguments, const char *name)
{
    for (uint64_t left = arguments->given; left; left &= left - 1) {
        int number = __builtin_ctzll(left);
        if (*rows[number].name == *name && strcmp(rows[number].name, name) == 0)
            return arguments->values[number];
    }
    return Py_None;
}

/* Parses the given options whose scope lies from `first` to `last`. */
static bool apply(read_arguments *to, option_scope first, option_scope last)
{
    for (uint64_t left = to->given; left; left &= left - 1) {
        int number = __builtin_ctzll(left);
        const option_row *row = &rows[number];
        if (row->scope < first || row->scope > last)
            continue;
        PyObject *value = to->values[number];
        bool ok = row->set ? row->set(value, to)
                  : row->scope == EACH_SOURCE && to->in_batch
                      ? set_per_source(value, row->name, row->field, to->list)
                      : set_all(value, row->field, to->list);
        if (!ok)
            return false;
    }
    return true;
}

bool parse_call_options(PyObject *dict, read_arguments *to)
{
    /* A max_pixels of 0 is not the default everywhere: wpx_convert can take it for no limit. */
    *to->options = (wpx_read_options){.struct_size = sizeof *to->options,
                                      .max_pixels = WPX_DEFAULT_MAX_PIXELS,
                                      .decode_chunk = decode_by_imagecodecs};
    return collect(dict, to) && apply(to, CALL, CALL);
}

/* Only a call that may resize looks up the installed Pillow's version, which is the default. */
static bool default_pillow_version(read_arguments *to)
{
    const source_list *list = to->list;
    bool resizes = given_option(to, "resize") != Py_None || given_option(to, "fit") != Py_None ||
                   given_option(to, "mpp") != Py_None;
    for (size_t i = 0; list->selections && !resizes && i < list->count; i++)
        resizes = list->sources[i].mpp != 0;
    return !resizes || to->options->pillow_version || set_pillow_version(Py_None, to);
}

bool parse_source_options(read_arguments *to)
{
    source_list *list = to->list;
    if (!apply(to, FILE_LIMIT, EACH_SOURCE) || (to->selects_part && !check_selection(to)))
        return false;
    for (size_t i = 0; list->selections && i < list->count; i++)
        if (list->selections[i])
            apply_selection(list->selections[i], &list->sources[i]);
    return default_pillow_version(to);
}

bool set_file_limits(PyObject *dict, source_list *list)
{
    read_arguments arguments = {.list = list};
    return collect(dict, &arguments) && apply(&arguments, FILE_LIMIT, FILE_LIMIT);
}

void free_options(wpx_read_options *options)
{
    PyMem_Free((void *)options->mean);
    PyMem_Free((void *)options->std);
}
