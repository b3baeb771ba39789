/* A warpix._lazy.LazyFile or a warpix._fsspec.Unopened as a wpx_reader, in a capsule. */
#include "core.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define READER_NAME "warpix.reader"

/* The most that one call of read_at() is asked for, since it returns a bytes object. */
enum { MAX_READ_BYTES = 32 << 20 };

typedef struct file_reader {
    wpx_reader reader;
    atomic_size_t references;
    PyObject *file;
    PyObject *version;          /* owns the reader's */
    struct file_reader *opener; /* a reference to the one that opened it, or NULL */
    PyObject *cause;            /* what it or those that it opened last raised, until reported */
} file_reader;

static void on_retain(void *user)
{
    atomic_fetch_add(&((file_reader *)user)->references, 1);
}

static void on_release(void *user);

static void drop_objects(void *user)
{
    file_reader *reader = user;
    Py_XDECREF(reader->file);
    Py_XDECREF(reader->version);
    Py_XDECREF(reader->cause);
    if (reader->opener)
        on_release(reader->opener);
}

static void on_release(void *user)
{
    if (atomic_fetch_sub(&((file_reader *)user)->references, 1) > 1)
        return;
    with_gil(drop_objects, user, NULL);
    free(user);
}

static void note_failure(file_reader *reader, wpx_error *error)
{
    reader = reader->opener ? reader->opener : reader;
    PyObject *cause = report_exception("reading failed", error);
    PyObject *previous = reader->cause;
    reader->cause = cause;
    Py_XDECREF(previous);
}

typedef struct request {
    file_reader *from;
    uint64_t offset;
    size_t left;
    char *to;
    wpx_error *error;
} request;

static bool read_once(request *wanted)
{
    size_t size = wanted->left < MAX_READ_BYTES ? wanted->left : MAX_READ_BYTES;
    PyObject *bytes = PyObject_CallMethod(wanted->from->file, "read_at", "Kn",
                                          (unsigned long long)wanted->offset, (Py_ssize_t)size);
    const char *data = bytes ? PyBytes_AsString(bytes) : NULL;
    bool ok = data && (size_t)PyBytes_Size(bytes) == size;
    if (ok) {
        memcpy(wanted->to, data, size);
        wanted->to += size;
        wanted->offset += size;
        wanted->left -= size;
    } else if (data) {
        PyErr_SetString(PyExc_OSError, "the file gave more or fewer bytes than it should have");
    }
    Py_XDECREF(bytes);
    return ok;
}

static void serve(void *argument)
{
    request *wanted = argument;
    while (wanted->left > 0) {
        if (read_once(wanted))
            continue;
        note_failure(wanted->from, wanted->error);
        return;
    }
}

static bool on_read(void *user, uint64_t offset, size_t size, void *to, wpx_error *error)
{
    request wanted = {user, offset, size, to, error};
    return with_gil(serve, &wanted, error) && wanted.left == 0;
}

static file_reader *make_reader(PyObject *file);

typedef struct opening {
    file_reader *from, *made;
    const char *beside;
    wpx_error *error;
} opening;

static void open_file(void *argument)
{
    opening *wanted = argument;
    PyObject *file = PyObject_CallMethod(wanted->from->file, "open_file", "(y)", wanted->beside);
    wanted->made = file ? make_reader(file) : NULL;
    Py_XDECREF(file);
    if (!wanted->made) {
        note_failure(wanted->from, wanted->error);
        return;
    }
    on_retain(wanted->from);
    wanted->made->opener = wanted->from;
}

static bool on_open(void *user, const char *beside, wpx_reader *opened, wpx_error *error)
{
    opening wanted = {user, NULL, beside, error};
    if (!with_gil(open_file, &wanted, error) || !wanted.made)
        return false;
    *opened = wanted.made->reader;
    return true;
}

static bool describe_file(file_reader *made)
{
    wpx_reader *reader = &made->reader;
    if (PyObject_HasAttrString(made->file, "open_file")) {
        reader->open = on_open;
        return true;
    }
    Py_ssize_t size = PyObject_Size(made->file);
    made->version = size < 0 ? NULL : PyObject_GetAttrString(made->file, "version");
    reader->version = made->version ? PyBytes_AsString(made->version) : NULL;
    reader->size = (uint64_t)size;
    reader->read = on_read;
    return reader->version != NULL;
}

/* With one reference. */
static file_reader *make_reader(PyObject *file)
{
    file_reader *made = malloc(sizeof *made);
    if (!made) {
        PyErr_NoMemory();
        return NULL;
    }
    *made = (file_reader){
        .reader = {sizeof(wpx_reader), .user = made, .retain = on_retain, .release = on_release},
        .references = 1,
        .file = Py_NewRef(file)};
    if (describe_file(made))
        return made;
    on_release(made);
    return NULL;
}

static void destroy_reader(PyObject *capsule)
{
    on_release(PyCapsule_GetPointer(capsule, READER_NAME));
}

PyObject *new_reader(PyObject *file, const wpx_reader **made)
{
    file_reader *reader = make_reader(file);
    if (!reader)
        return NULL;
    /* Without these two, the library calls the file directly, and never abandons a read of it. */
    if (!reader->reader.open && !PyObject_HasAttrString(file, "may_be_abandoned")) {
        reader->reader.retain = NULL;
        reader->reader.release = NULL;
    }
    PyObject *capsule = PyCapsule_New(reader, READER_NAME, destroy_reader);
    if (capsule)
        *made = &reader->reader;
    else
        on_release(reader);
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
