/* What all reading calls share: their state, and the library's callbacks. The conventions are those
 * of core.h. */
#ifndef WARPIX_PYTHON_READ_CALL_H
#define WARPIX_PYTHON_READ_CALL_H

#include "options.h"

/* Starts zeroed. */
typedef struct read_call {
    signal_watch watch; /* first, since check_signals gets the same `user` */
    wpx_read_options options;
    source_list list;
    borrowed out;
    PyObject *allocate; /* a warpix._targets.Allocator */
    PyObject *shortage; /* its first exception for lack of memory, where errors are collected */
    bool collects;
    other_decoder other;
    PyObject *resize; /* the option of that name, borrowed */
    wpx_error device_warning;
} read_call;

/* These three come in this order, with the gathering of the sources after the first. */
bool begin_call(read_call *call, PyObject *options, read_arguments *arguments);
bool take_source_options(read_call *call, read_arguments *arguments);
bool set_destination(read_call *call, PyObject *out, PyObject *allocate);

/* These two release the GIL and take it back. */
wpx_status enter_library(read_call *call, wpx_error *error);
bool leave_library(read_call *call);

/* Returns the exception for an image's error, with what the user's code raised as its cause. */
PyObject *image_error(const read_call *call, size_t index, const wpx_error *error);
void end_call(read_call *call);

#endif
