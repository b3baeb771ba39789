/* The options that resize, crop, flip and pad, and random regions. */
#include "options.h"

#include <string.h>

/* One integer gives `sides[0]` and a count of 1. */
static bool parse_sides(PyObject *object, const char *expectation, int32_t sides[2], int *count)
{
    bool listed =
        !PyTuple_Check(object) && !PyLong_Check(object) && PyObject_HasAttrString(object, "tolist");
    PyObject *plain = listed ? PyObject_CallMethod(object, "tolist", NULL) : Py_NewRef(object);
    if (!plain)
        return false;
    bool pair = PyTuple_Check(plain) || PyList_Check(plain);
    PyObject *tuple = pair ? PySequence_Tuple(plain) : PyTuple_Pack(1, plain);
    Py_DECREF(plain);
    if (!tuple)
        return false;

    *count = pair ? 2 : 1;
    bool ok = true, fits = PyTuple_Size(tuple) == *count;
    for (int i = 0; ok && fits && i < *count; i++) {
        int64_t side = 0;
        ok = parse_number(PyTuple_GetItem(tuple, i), expectation, &side);
        fits = side > 0 && side <= INT32_MAX;
        sides[i] = fits ? (int32_t)side : 0;
    }
    Py_DECREF(tuple);
    if (ok && !fits)
        PyErr_Format(PyExc_ValueError, "%s from 1 to 2**31 - 1, not %R", expectation, object);
    return ok && fits;
}

bool call_resize(PyObject *option, size_t index, int64_t size[2])
{
    PyObject *function =
        PyList_Check(option) ? PySequence_GetItem(option, (Py_ssize_t)index) : Py_NewRef(option);
    PyObject *answer =
        function ? PyObject_CallFunction(function, "LL", (long long)size[0], (long long)size[1])
                 : NULL;
    static const char expectation[] =
        "the function of resize must return (height, width), in integers";
    int32_t sides[2] = {0};
    int count;
    bool ok = answer && parse_sides(answer, expectation, sides, &count) &&
              (count == 2 || wrong_type(expectation, answer));
    Py_XDECREF(answer);
    Py_XDECREF(function);
    size[0] = ok ? sides[0] : 0;
    size[1] = ok ? sides[1] : 0;
    return ok;
}

bool parse_resize(PyObject *object, wpx_source *source)
{
    source->size_is_chosen = PyCallable_Check(object);
    if (source->size_is_chosen)
        return true;
    int32_t sides[2] = {0};
    int count;
    if (!parse_sides(object, "resize must be the shorter side or (height, width), in integers",
                     sides, &count))
        return false;
    source->resize_shorter = count == 1 ? sides[0] : 0;
    source->resize_height = count == 2 ? sides[0] : 0;
    source->resize_width = sides[1];
    return true;
}

/* One integer gives a square. */
static bool parse_box(PyObject *object, const char *expectation, int32_t *height, int32_t *width)
{
    int32_t sides[2] = {0};
    int count;
    if (!parse_sides(object, expectation, sides, &count))
        return false;
    *height = sides[0];
    *width = sides[count - 1];
    return true;
}

bool parse_fit(PyObject *object, wpx_source *source)
{
    if (source->resize_shorter || source->resize_height || source->size_is_chosen) {
        PyErr_SetString(PyExc_ValueError, "give either resize or fit");
        return false;
    }
    return parse_box(object, "fit must be one side or (height, width), in integers",
                     &source->fit_height, &source->fit_width);
}

bool parse_center_crop(PyObject *object, wpx_source *source)
{
    return parse_box(object, "center_crop must be one side or (height, width), in integers",
                     &source->center_height, &source->center_width);
}

bool parse_pad(PyObject *object, wpx_source *source)
{
    static const char expectation[] =
        "pad must be 'batch', one side or (height, width), in integers";
    static const char *const names[] = {"batch", NULL};

    if (!PyUnicode_Check(object))
        return parse_box(object, expectation, &source->pad_height, &source->pad_width);
    int choice;
    source->pad_height = source->pad_width = WPX_PAD_TO_BATCH;
    return parse_choice(object, names, expectation, &choice);
}

/* Sets `flag` for the second of the two names. */
static bool parse_either(PyObject *object, const char *const names[3], const char *expectation,
                         bool *flag)
{
    int choice;
    bool ok = parse_choice(object, names, expectation, &choice);
    *flag = choice == 2;
    return ok;
}

bool parse_crop_rounding(PyObject *object, wpx_source *source)
{
    return parse_either(object, (const char *[]){"even", "down", NULL},
                        "crop_rounding must be 'even' or 'down'", &source->center_rounds_down);
}

bool parse_pad_at(PyObject *object, wpx_source *source)
{
    return parse_either(object, (const char *[]){"center", "top_left", NULL},
                        "pad_at must be 'center' or 'top_left'", &source->pad_at_top_left);
}

bool parse_interpolation(PyObject *object, wpx_source *source)
{
    static const char *const names[] = {"bilinear", "bicubic", "lanczos", "nearest", NULL};

    PyObject *name = PyUnicode_CheckExact(object)
                         ? Py_NewRef(object)
                         : call_helper(PY_FRAMEWORKS, "interpolation_name", "(O)", object);
    int choice;
    bool ok =
        name && parse_choice(name, names,
                             "interpolation must be 'bilinear', 'bicubic', 'lanczos' or 'nearest'",
                             &choice);
    Py_XDECREF(name);
    if (ok)
        source->interpolation = (wpx_interpolation)(choice - 1);
    return ok;
}

/* Not any true value: a list of flags would pass for one. */
bool parse_flip(PyObject *object, wpx_source *source)
{
    static const char expectation[] = "flip must be True or False";

    if (PyBool_Check(object) || is_bool(object))
        return parse_flag(object, expectation, &source->flip);
    int64_t number;
    if (!parse_number(object, expectation, &number))
        return false;
    source->flip = number == 1;
    if (number != 0 && number != 1)
        PyErr_Format(PyExc_ValueError, "%s, not %R", expectation, object);
    return number == 0 || number == 1;
}

bool set_pillow_version(PyObject *object, read_arguments *to)
{
    PyObject *number = call_helper(PY_FRAMEWORKS, "pillow_version", "(O)", object);
    bool ok = number && PyArg_Parse(number, "i", &to->options->pillow_version);
    Py_XDECREF(number);
    return ok;
}

bool set_random_regions(PyObject *packed, source_list *list, wpx_read_options *options)
{
    wpx_region_ranges *ranges = &list->ranges;
    PyObject *seeds;
    if (!PyArg_ParseTuple(packed, "S(dd)(dd)", &seeds, &ranges->least_area, &ranges->most_area,
                          &ranges->least_ratio, &ranges->most_ratio) ||
        !has_one_each("seeds", PyBytes_Size(seeds) / (Py_ssize_t)sizeof(uint64_t), list))
        return false;
    const char *bytes = PyBytes_AsString(seeds);
    for (size_t i = 0; i < list->count; i++)
        memcpy(&list->sources[i].seed, bytes + i * sizeof(uint64_t), sizeof(uint64_t));
    options->random_region = ranges;
    return true;
}

PyObject *core_random_region(PyObject *module, PyObject *args)
{
    (void)module;
    wpx_region_ranges ranges;
    PyObject *given_seed;
    long long height, width;
    if (!PyArg_ParseTuple(args, "(dd)(dd)OLL", &ranges.least_area, &ranges.most_area,
                          &ranges.least_ratio, &ranges.most_ratio, &given_seed, &height, &width))
        return NULL;
    uint64_t seed = PyLong_AsUnsignedLongLongMask(given_seed);
    if (PyErr_Occurred())
        return NULL;
    int64_t region[4];
    wpx_error error;
    if (wpx_random_region(&ranges, seed, height, width, region, &error) != WPX_OK)
        return raise_error(&error);
    return integer_tuple(region, 4);
}
