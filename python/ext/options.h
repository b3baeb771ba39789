/* The reading options: from a dict, by name, to wpx_read_options and each wpx_source. The
 * conventions are those of core.h. */
#ifndef WARPIX_PYTHON_OPTIONS_H
#define WARPIX_PYTHON_OPTIONS_H

#include "core.h"

/* ---- options.c ------------------------------------------------------------------------------- */

enum { MAX_OPTIONS = 64 };

/* The options of one call, and where they are parsed to. The caller sets the first three fields and
 * zeroes the rest. All objects are borrowed from the dict of options. */
typedef struct read_arguments {
    wpx_read_options *options;
    source_list *list;
    bool in_batch;

    bool selects_part; /* whether an option asks for less than whole files */
    PyObject *other;   /* the option of that name, or NULL */
    uint64_t given;    /* a bit for each row of the table that has a value in `values` */
    PyObject *values[MAX_OPTIONS];
} read_arguments;

/* Adds _core.OPTIONS to the module. It must run before the functions below. */
bool add_option_table(PyObject *module);
/* The first step, before the sources are gathered. It ignores the names in `dict` that the table
 * lacks, such as `to` and `out`. Call free_options whatever it returns. */
bool parse_call_options(PyObject *dict, read_arguments *to);
/* The second step, once the sources are gathered. */
bool parse_source_options(read_arguments *to);
void free_options(wpx_read_options *options);
/* Applies only the file limits in `dict` to the gathered sources. */
bool set_file_limits(PyObject *dict, source_list *list);
/* The borrowed value of an option, or None if it is unset. */
PyObject *given_option(const read_arguments *arguments, const char *name);

/* ---- part_options.c -------------------------------------------------------------------------- */

/* Parses one option's value into one source. */
typedef bool parse_field(PyObject *object, wpx_source *source);

parse_field parse_series, parse_level, parse_page, parse_region, parse_bounds, parse_mpp;
bool set_region(PyObject *object, read_arguments *to);
bool set_index(PyObject *object, read_arguments *to);
/* Refuses `page` together with `series`, `level` or `index`. */
bool check_selection(const read_arguments *arguments);

/* Parses one value into every source. */
bool set_all(PyObject *value, parse_field *parse, source_list *list);
/* As set_all, but it also takes a list or an array with a value for each source. */
bool set_per_source(PyObject *given, const char *name, parse_field *parse, source_list *list);
/* Raises unless `length`, the number of values of the option `name`, is that of the sources. */
bool has_one_each(const char *name, Py_ssize_t length, const source_list *list);

/* ---- geometry.c ------------------------------------------------------------------------------ */

parse_field parse_resize, parse_fit, parse_interpolation, parse_center_crop, parse_crop_rounding,
    parse_flip, parse_pad, parse_pad_at;
/* Calls the function that the option `resize` has for a source, and replaces `size` with its
 * answer. */
bool call_resize(PyObject *option, size_t index, int64_t size[2]);
bool set_pillow_version(PyObject *object, read_arguments *to);
/* `packed` is what warpix._frameworks.random_regions returns. */
bool set_random_regions(PyObject *packed, source_list *list, wpx_read_options *options);

/* ---- ops.c ----------------------------------------------------------------------------------- */

bool set_ops(PyObject *object, read_arguments *to);
/* Adds _core.OP_KINDS to the module. */
bool add_op_names(PyObject *module);

#endif
