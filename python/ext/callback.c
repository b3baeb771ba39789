/* Calls into Python from the library's threads. */
#include "core.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

void sleep_for_ever(void *unused)
{
    (void)unused;
    for (;;)
        pause();
}

static void run_locked(void (*work)(void *), void *argument)
{
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *type, *value, *traceback; /* this thread may be the caller's, and be raising */
    PyErr_Fetch(&type, &value, &traceback);
    work(argument);
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(state);
}

bool with_gil(void (*work)(void *), void *argument, wpx_error *error)
{
    if (!Py_IsInitialized()) {
        if (error)
            snprintf(error->message, sizeof error->message, "Python is shutting down");
        return false;
    }
    pthread_cleanup_push(sleep_for_ever, NULL);
    run_locked(work, argument);
    pthread_cleanup_pop(0);

    return true;
}

PyObject *report_exception(const char *what, wpx_error *error)
{
    PyObject *type, *exception, *traceback;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    Py_XDECREF(type);
    Py_XDECREF(traceback);

    const char *text = "an exception";
    PyObject *summary = call_helper(PY_ERRORS, "summary", "(O)", exception);
    if (!summary || !PyArg_ParseTuple(summary, "is", &error->os_error, &text))
        PyErr_Clear();
    error->status = WPX_ERROR_SOURCE;
    snprintf(error->message, sizeof error->message, "%s%s%s", what ? what : "", what ? ": " : "",
             text);
    Py_XDECREF(summary);
    return exception;
}
