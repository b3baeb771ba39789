/* A warpix._files.LazyFile as a wpx_reader, in a capsule. */
#include "core.h"

#include <string.h>

#define READER_NAME "warpix.reader"

/* Each piece passes through a bytes object. */
enum { LARGEST_PIECE = 32 << 20 };

typedef struct file_reader {
    wpx_reader reader;
    PyObject *file;
    PyObject *cause; /* what it last raised, until that is reported */
} file_reader;

typedef struct request {
    file_reader *from;
    uint64_t offset;
    size_t left;
    char *to;
    wpx_error *error;
} request;

static bool read_piece(request *wanted)
{
    size_t size = wanted->left < LARGEST_PIECE ? wanted->left : LARGEST_PIECE;
    PyObject *piece = PyObject_CallMethod(wanted->from->file, "read_at", "Kn",
                                          (unsigned long long)wanted->offset, (Py_ssize_t)size);
    const char *data = piece ? PyBytes_AsString(piece) : NULL;
    bool ok = data && (size_t)PyBytes_Size(piece) == size;
    if (ok) {
        memcpy(wanted->to, data, size);
        wanted->to += size;
        wanted->offset += size;
        wanted->left -= size;
    } else if (data) {
        PyErr_SetString(PyExc_OSError, "the file gave more or fewer bytes than it should have");
    }
    Py_XDECREF(piece);
    return ok;
}

static void serve(void *argument)
{
    request *wanted = argument;
    while (wanted->left > 0) {
        if (read_piece(wanted))
            continue;
        PyObject *cause = report_exception("reading failed", wanted->error);
        PyObject *previous = wanted->from->cause;
        wanted->from->cause = cause;
        Py_XDECREF(previous);
        return;
    }
}

static bool on_read(void *user, uint64_t offset, size_t size, void *to, wpx_error *error)
{
    request wanted = {user, offset, size, to, error};
    return with_gil(serve, &wanted, error) && wanted.left == 0;
}

static void destroy_reader(PyObject *capsule)
{
    file_reader *reader = PyCapsule_GetPointer(capsule, READER_NAME);
    Py_DECREF(reader->file);
    Py_XDECREF(reader->cause);
    PyMem_Free(reader);
}

PyObject *new_reader(PyObject *file, const wpx_reader **made)
{
    Py_ssize_t size = PyObject_Size(file);
    if (size < 0)
        return NULL;
    file_reader *reader = PyMem_Malloc(sizeof *reader);
    PyObject *capsule = reader ? PyCapsule_New(reader, READER_NAME, destroy_reader) : NULL;
    if (!capsule) {
        PyMem_Free(reader);
        return PyErr_NoMemory();
    }
    *reader = (file_reader){.reader = {sizeof(wpx_reader), (uint64_t)size, on_read, reader},
                            .file = Py_NewRef(file)};
    *made = &reader->reader;
    return capsule;
}

PyObject *blame_reader(PyObject *owner, PyObject *exception)
{
    if (owner && PyCapsule_IsValid(owner, NULL)) /* an open file's */
        owner = PyCapsule_GetContext(owner);
    if (!exception || !owner || !PyCapsule_IsValid(owner, READER_NAME))
        return exception;
    file_reader *reader = PyCapsule_GetPointer(owner, READER_NAME);
    PyObject *cause = reader->cause;
    if (!cause || !PyErr_GivenExceptionMatches(exception, PyExc_OSError))
        return exception;

    reader->cause = NULL;
    if (!PyErr_GivenExceptionMatches(cause, PyExc_Exception)) { /* such as KeyboardInterrupt */
        Py_DECREF(exception);
        return raise_object(cause);
    }
    PyException_SetCause(exception, cause);
    return exception;
}
