/* A wpx_storage in a capsule, and its calls to a Python function for credentials. */
#include "core.h"

#include <stdlib.h>

#define STORAGE_NAME "warpix.storage"

typedef struct supplier {
    PyObject *function;
    PyObject *answer; /* the latest, which owns the strings that the library reads */
} supplier;

typedef struct question {
    supplier *from;
    PyObject *instance_role; /* the argument of a function that finds credentials, or NULL */
    wpx_credentials *credentials;
    wpx_error *error;
    bool answered;
} question;

static void ask(void *argument)
{
    question *asked = argument;
    wpx_credentials *to = asked->credentials;
    PyObject *answer =
        PyObject_CallFunctionObjArgs(asked->from->function, asked->instance_role, NULL);
    long long expires = 0;
    asked->answered =
        answer == Py_None ||
        (answer && PyArg_ParseTuple(answer, "sszL", &to->key, &to->secret, &to->token, &expires));
    if (asked->answered)
        to->expires = expires;
    else
        Py_XDECREF(report_exception(NULL, asked->error));
    PyObject *previous = asked->from->answer;
    asked->from->answer = answer;
    Py_XDECREF(previous);
}

static bool on_credentials(void *user, wpx_credentials *credentials, wpx_error *error)
{
    question asked = {user, NULL, credentials, error, false};
    return with_gil(ask, &asked, error) && asked.answered;
}

static bool on_find(void *user, bool instance_role, wpx_credentials *credentials, wpx_error *error)
{
    question asked = {user, instance_role ? Py_True : Py_False, credentials, error, false};
    return with_gil(ask, &asked, error) && asked.answered;
}

static void release_storage(PyObject *capsule)
{
    wpx_storage_release(PyCapsule_GetPointer(capsule, STORAGE_NAME));
}

static void drop_supplier(void *user)
{
    Py_XDECREF(((supplier *)user)->function);
    Py_XDECREF(((supplier *)user)->answer);
}

static void on_release(void *user)
{
    with_gil(drop_supplier, user, NULL);
    free(user);
}

static PyObject *make_storage(wpx_storage_options *options, PyObject *function, bool finds)
{
    supplier *from = NULL;
    if (function != Py_None) {
        from = calloc(1, sizeof *from);
        if (!from)
            return PyErr_NoMemory();
        from->function = Py_NewRef(function);
        options->credentials = finds ? NULL : on_credentials;
        options->find_credentials = finds ? on_find : NULL;
        options->release = on_release;
        options->user = from;
    }
    wpx_storage *storage;
    wpx_error error;
    if (wpx_storage_make(options, &storage, &error) != WPX_OK) {
        if (from)
            on_release(from);
        return raise_error(&error);
    }
    PyObject *capsule = PyCapsule_New(storage, STORAGE_NAME, release_storage);
    if (!capsule)
        wpx_storage_release(storage);
    return capsule;
}

PyObject *core_storage(PyObject *module, PyObject *args)
{
    (void)module;
    wpx_storage_options options = WPX_INIT(wpx_storage_options);
    PyObject *ca_bundle, *headers, *function;
    int anonymous, requester_pays, settings_only, plain_http, version_aware, finds;
    int addressing, fips, dualstack, accelerate, ignores_endpoints;
    unsigned long long max_spool_bytes;
    if (!PyArg_ParseTuple(
            args, "zzzzzzOppiidO!KdzziiiiipppOp", &options.key, &options.secret, &options.token,
            &options.profile, &options.region, &options.endpoint_url, &ca_bundle, &anonymous,
            &requester_pays, &options.max_attempts, &options.max_connections, &options.timeout,
            &PyTuple_Type, &headers, &max_spool_bytes, &options.connect_timeout,
            &options.http_proxy, &options.https_proxy, &addressing, &fips, &dualstack, &accelerate,
            &ignores_endpoints, &settings_only, &plain_http, &version_aware, &function, &finds) ||
        (ca_bundle != Py_None && !PyArg_Parse(ca_bundle, "y", &options.ca_bundle)))
        return NULL;
    options.anonymous = anonymous;
    options.requester_pays = requester_pays;
    options.max_spool_bytes = max_spool_bytes;
    options.s3_addressing = (wpx_s3_addressing)addressing;
    options.s3_fips = (wpx_switch)fips;
    options.s3_dualstack = (wpx_switch)dualstack;
    options.s3_accelerate = (wpx_switch)accelerate;
    options.ignore_aws_endpoints = (wpx_switch)ignores_endpoints;
    options.ignore_aws_config = settings_only;
    options.plain_http = plain_http;
    options.version_aware = version_aware;

    options.header_count = (size_t)PyTuple_Size(headers);
    const char **lines = (const char **)PyMem_Calloc(options.header_count + 1, sizeof *lines);
    if (!lines)
        return PyErr_NoMemory();
    options.headers = lines;
    bool ok = true;
    for (size_t i = 0; ok && i < options.header_count; i++)
        ok = PyArg_Parse(PyTuple_GetItem(headers, (Py_ssize_t)i), "s", &lines[i]);
    PyObject *capsule = ok ? make_storage(&options, function, finds) : NULL;
    PyMem_Free((void *)lines);
    return capsule;
}

wpx_storage *storage_in(PyObject *object)
{
    return PyCapsule_IsValid(object, STORAGE_NAME) ? PyCapsule_GetPointer(object, STORAGE_NAME)
                                                   : NULL;
}
