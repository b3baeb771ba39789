/* The storage of all URLs. For roles, SSO and credential processes it asks botocore, in a Python
 * process of its own. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli.h"

/* The text of python/warpix/_botocore.py, which describes its output. The line before it keeps
 * Python from importing modules out of the current folder. */
extern const char botocore_program[];
__asm__(".pushsection .rodata\n"
        ".globl botocore_program\n"
        ".hidden botocore_program\n"
        "botocore_program:\n"
        ".ascii \"import sys; sys.path = list(filter(None, sys.path))\\n\"\n"
        ".incbin \"" BOTOCORE_PROGRAM_PATH "\"\n"
        ".byte 0\n"
        ".popsection\n");

static uint64_t max_spool_bytes;
static wpx_storage *storage;
static char answer[64 << 10]; /* holds the strings that the library reads */

/* Gives errno's number if Python could not be started. */
static int start_python(bool instance_role, int output, pid_t *child)
{
    char *chosen = getenv("WARPIX_INTERPRETER");
    char *arguments[] = {chosen && *chosen ? chosen : (char *)"python3", (char *)"-c",
                         (char *)botocore_program, (char *)(instance_role ? "instance" : "named"),
                         NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    /* The library's threads block all signals, and the child has to see Ctrl-C. */
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int failure = posix_spawnp(child, arguments[0], &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static int run_python(bool instance_role)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    pid_t child;
    int failure = start_python(instance_role, ends[1], &child);
    close(ends[1]);
    size_t size = 0;
    for (ssize_t got = 1; !failure && (got > 0 || (got < 0 && errno == EINTR));) {
        got = read(ends[0], answer + size, sizeof answer - 1 - size);
        size += got > 0 ? (size_t)got : 0;
    }
    answer[size] = '\0';
    close(ends[0]);
    while (!failure && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
    return failure;
}

static bool find_credentials(void *unused, bool instance_role, wpx_credentials *credentials,
                             wpx_error *error)
{
    (void)unused;
    int failure = run_python(instance_role);
    if (failure == ENOENT)
        return true;
    if (failure) {
        (void)snprintf(error->message, sizeof error->message, "Python could not be started: %s",
                       strerror(failure));
        return false;
    }
    char *rest = answer, *lines[5];
    for (size_t i = 0; i < 5; i++)
        lines[i] = strsep(&rest, "\n");
    if (strcmp(lines[0], "none") == 0)
        return true;
    if (strcmp(lines[0], "keys") == 0 && lines[4]) {
        credentials->key = lines[1];
        credentials->secret = lines[2];
        credentials->token = lines[3];
        credentials->expires = strtoll(lines[4], NULL, 10);
        return true;
    }
    bool named = strcmp(lines[0], "error") == 0 && lines[1];
    (void)snprintf(error->message, sizeof error->message, "%.900s",
                   named ? lines[1] : "the Python that was to ask botocore gave no answer");
    return false;
}

void set_max_spool_bytes(uint64_t bytes)
{
    max_spool_bytes = bytes;
}

static void make_storage(void)
{
    wpx_storage_options options = WPX_INIT(wpx_storage_options);
    options.max_spool_bytes = max_spool_bytes;
    options.find_credentials = find_credentials;
    (void)wpx_storage_make(&options, &storage, NULL);
}

wpx_storage *url_storage(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_storage);
    return allocated(storage);
}
