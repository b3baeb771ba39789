/* Fails each allocation and each driver call in turn. A task then gives the matching error or the
 * right result, leaves nothing behind, and works the next time. LeakSanitizer finds the host's
 * leaks. The linker sends the library's own calls to the wrappers here. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>

#include "tasks.h"

#ifdef __SANITIZE_ADDRESS__
#define FORKS_ARE_QUICK false
#else
#define FORKS_ARE_QUICK true
#endif

static atomic_long allocations, failing_allocation;

static bool allocation_fails(void)
{
    if (++allocations != failing_allocation)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
#define WRAP(type, name, parameters, arguments, failure)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return allocation_fails() ? failure : __real_##name arguments;                             \
    }
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *old, size_t size), (old, size), NULL)
WRAP(char *, strdup, (const char *text), (text), NULL)
WRAP(char *, strndup, (const char *text, size_t most), (text, most), NULL)
WRAP(int, posix_memalign, (void **to, size_t unit, size_t size), (to, unit, size), ENOMEM)
WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *how, void *(*start)(void *), void *user),
     (thread, how, start, user), EAGAIN)
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

static void fail_allocation(long n)
{
    failing_allocation = n ? allocations + n : 0;
}

static long count_allocations(void)
{
    return allocations;
}

typedef struct {
    const char *name;
    wpx_status status;
    void (*fail)(long n); /* the n-th from now, or none for 0 */
    long (*count)(void);
} fault;

static const fault ALLOCATION = {"allocation", WPX_ERROR_MEMORY, fail_allocation,
                                 count_allocations};
static fault driver_call = {"driver call", WPX_ERROR_DEVICE};
static size_t (*driver_bytes)(void); /* NULL without the stand-in driver */
static int problems;

static void find_the_stand_in(void)
{
    const char *path = getenv("WARPIX_CUDA_DRIVER");
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the library loads it too */
    void *driver = path ? dlopen(path, RTLD_NOW) : NULL;
    if (!driver)
        return;
    *(void **)&driver_call.fail = dlsym(driver, "wpx_emu_fail_call");
    *(void **)&driver_call.count = dlsym(driver, "wpx_emu_calls");
    *(void **)&driver_bytes = dlsym(driver, "wpx_emu_bytes_in_use");
}

/* Bytes of the driver's, plus open descriptors. */
static size_t held_at_rest(void)
{
    wpx_release_scratch();
    size_t held = driver_bytes ? driver_bytes() : 0;
    DIR *descriptors = opendir("/proc/self/fd");
    CHECK(descriptors);
    while (readdir(descriptors))
        held++;
    CHECK(closedir(descriptors) == 0);
    return held;
}

typedef struct {
    const task *task;
    const task_inputs *in;
    const fault *fault;
    long n;
} trial;

static void expect(bool holds, const trial *at, const char *problem, const char *detail)
{
    if (holds)
        return;
    problems++;
    (void)fprintf(stderr, "%s on the %s, %s %ld: %s %s\n", at->task->name,
                  at->in->device.kind == WPX_DEVICE_CPU ? "CPU" : "GPU", at->fault->name, at->n,
                  problem, detail);
}

typedef enum { REFUSED, SURVIVED, NOT_REACHED } outcome;

static outcome run_trial(const trial *at, uint64_t right)
{
    task_run run = new_run(at->in, 0), next = run;
    CHECK(at->fault->count && at->fault->fail);
    long before = at->fault->count();
    at->fault->fail(at->n);
    wpx_status status = at->task->run(&run);
    at->fault->fail(0);
    bool reached = at->fault->count() - before >= at->n;
    if (status == WPX_OK)
        expect(run.digest == right, at, "a wrong result", "");
    else
        expect(status == at->fault->status && run.error.status == status && *run.error.message, at,
               "the wrong error:", run.error.message);
    bool works = at->task->run(&next) == WPX_OK && next.digest == right;
    expect(works, at, "the next call goes wrong:", next.error.message);
    if (!reached)
        return NOT_REACHED;
    return status == WPX_OK ? SURVIVED : REFUSED;
}

static uint64_t right_digest(const task *work, const task_inputs *in)
{
    task_run run = new_run(in, 0);
    wpx_status status = work->run(&run);
    expect(status == WPX_OK, &(trial){work, in, &ALLOCATION}, "fails anyway:", run.error.message);
    return run.digest;
}

static void fail_each(const task *work, const task_inputs *in, const fault *kind)
{
    uint64_t right = right_digest(work, in);
    size_t held = held_at_rest();
    trial at = {work, in, kind};
    long refused = 0;
    for (outcome last = REFUSED; last != NOT_REACHED; refused += last == REFUSED) {
        at.n++;
        last = run_trial(&at, right);
        size_t now = held_at_rest();
        expect(now == held, &at, now > held ? "a leak" : "something else was freed", "");
        held = now;
    }
    expect(at.n == 1 || refused > 0, &at, "nothing failed", "");
    CHECK(at.n > 1 || kind != &ALLOCATION);
}

static void test_tasks(wpx_device device)
{
    task_inputs in;
    make_inputs(&in, device);
    for (size_t i = 0; i < COUNT(TASKS); i++) {
        fail_each(&TASKS[i], &in, &ALLOCATION);
        if (device.kind == WPX_DEVICE_CUDA && driver_call.count)
            fail_each(&TASKS[i], &in, &driver_call);
    }
    free_inputs(&in);
}

/* Each trial has a process of its own, in which CUDA and the threads have yet to start. */
static void test_the_first_call(const fault *kind)
{
    task_inputs in = {CPU, .jpegs = {make_jpeg(1)}};
    trial at = {&TASKS[0], &in, kind};
    uint64_t right = right_digest(at.task, &in);
    in.device = (wpx_device){WPX_DEVICE_CUDA, 0};
    for (int last = REFUSED; last != NOT_REACHED;) {
        at.n++;
        pid_t child = fork();
        if (child == 0) {
            problems = 0;
            outcome result = run_trial(&at, right);
            _exit((int)result << 1 | (problems > 0));
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
        problems += WEXITSTATUS(status) & 1;
        last = WEXITSTATUS(status) >> 1;
    }
}

int main(void)
{
    find_the_stand_in();
    if (driver_call.count && FORKS_ARE_QUICK) {
        test_the_first_call(&ALLOCATION);
        test_the_first_call(&driver_call);
    }
    on_each_device(test_tasks);
    return problems > 0;
}
