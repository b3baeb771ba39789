/* What the extension's files for writing share. The conventions are those of core.h. */
#ifndef WARPIX_PYTHON_WRITE_H
#define WARPIX_PYTHON_WRITE_H

#include "core.h"

/* ---- settings.c ------------------------------------------------------------------------------ */

/* Starts zeroed. Its text and bytes are borrowed from the dict that it was parsed from. */
typedef struct write_settings {
    wpx_write_options options;
    wpx_metadata metadata;
    wpx_error warning;
    struct image_list *mask; /* or NULL */
} write_settings;

/* Takes the dict that warpix._settings builds. Call free_settings whatever it returns. */
bool parse_settings(PyObject *dict, write_settings *settings);
void free_settings(write_settings *settings);
/* Gives the warning of a call that has succeeded, if it has one. */
bool warn_of_settings(const write_settings *settings);

/* These allocate an item for each of a tuple's, which the caller frees with PyMem_Free. */
void *allocate_for(PyObject *tuple, size_t item_size);
bool parse_texts(PyObject *tuple, const char *const **texts);

/* ---- images.c -------------------------------------------------------------------------------- */

/* Starts zeroed, but for takes_none and held.stream. */
typedef struct image_list {
    wpx_view *views;
    size_t count, capacity;
    bool takes_none;  /* None then gives a view without axes */
    source_list held; /* has no sources: only the arrays, and what is known of their types */
} image_list;

bool gather_image(PyObject *object, image_list *list);
bool gather_images(PyObject *iterable, image_list *list);
/* Adds each item of one (N, ...) array as an image. */
bool gather_stacked(PyObject *object, image_list *list);
void free_images(image_list *list);

/* ---- write.c --------------------------------------------------------------------------------- */

/* Ends the watch. Raises the exception that a callback left, or else `error` if `status` is a
 * failure. `path` may be NULL. */
bool write_succeeded(signal_watch *watch, wpx_status status, const wpx_error *error,
                     const char *path);

PyObject *core_encode(PyObject *module, PyObject *args);
PyObject *core_write(PyObject *module, PyObject *args);
PyObject *core_convert(PyObject *module, PyObject *args);

/* ---- writer.c -------------------------------------------------------------------------------- */

extern PyTypeObject *writer_type;
extern PyType_Spec writer_spec;

PyObject *core_open_writer(PyObject *module, PyObject *args);

#endif
