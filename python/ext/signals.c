/* Lets Ctrl-C stop a library call that runs without the GIL. */
#include "core.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Taking the GIL back can cost a switch interval (5 ms), so signals are checked this seldom. */
#define SIGNAL_INTERVAL_NS 100000000

bool is_main_thread(void)
{
    return syscall(SYS_gettid) == getpid();
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* The byte that stop_when gave this thread, or NULL. */
static _Thread_local const char *stop_flag;

PyObject *core_stop_when(PyObject *module, PyObject *flag)
{
    (void)module;
    if (!PyByteArray_Check(flag) || PyByteArray_Size(flag) != 1)
        return PyErr_Format(PyExc_TypeError, "the flag must be a bytearray of one byte");
    /* The thread's dictionary keeps it alive for as long as the thread runs. */
    if (PyDict_SetItemString(PyThreadState_GetDict(), "warpix.stop_flag", flag) != 0)
        return NULL;
    stop_flag = PyByteArray_AsString(flag);
    return Py_NewRef(Py_None);
}

static bool told_to_stop(void)
{
    return stop_flag && __atomic_load_n(stop_flag, __ATOMIC_RELAXED);
}

static bool query_goes_on(void *unused)
{
    (void)unused;
    if (!is_main_thread())
        return !told_to_stop();
    PyGILState_STATE state = PyGILState_Ensure();
    bool quiet = !PyErr_Occurred() && PyErr_CheckSignals() == 0;
    PyGILState_Release(state);
    return quiet;
}

PyThreadState *release_for_query(void)
{
    wpx_set_wait_callback(query_goes_on, NULL);
    return PyEval_SaveThread();
}

static bool call_goes_on(void *watch)
{
    return check_signals(watch, 0, 0);
}

void begin_watch(signal_watch *watch)
{
    *watch = (signal_watch){PyEval_SaveThread(), now_ns() + SIGNAL_INTERVAL_NS, false};
    wpx_set_wait_callback(call_goes_on, watch);
}

bool end_watch(signal_watch *watch)
{
    wpx_set_wait_callback(NULL, NULL);
    PyEval_RestoreThread(watch->thread);
    return !watch->raised;
}

/* Only the main thread handles signals. */
bool check_signals(void *user, size_t done, size_t count)
{
    (void)done;
    (void)count;
    signal_watch *watch = user;
    if (!watch->raised && now_ns() >= watch->next_check) {
        if (is_main_thread()) {
            PyEval_RestoreThread(watch->thread);
            watch->raised = PyErr_CheckSignals() != 0;
            watch->thread = PyEval_SaveThread();
        }
        watch->next_check = now_ns() + SIGNAL_INTERVAL_NS;
    }
    return !watch->raised && !told_to_stop();
}
