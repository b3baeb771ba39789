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

void begin_watch(signal_watch *watch)
{
    *watch = (signal_watch){PyEval_SaveThread(), now_ns() + SIGNAL_INTERVAL_NS, false};
}

bool end_watch(signal_watch *watch)
{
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
    return !watch->raised;
}
