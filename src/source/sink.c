/* The bytes go to a file without a name, or where the file system has none such to a hidden one,
 * in the folder of the final name. Those for a device or pipe wait in the temporary folder. */
#include "source/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/error.h"
#include "base/watch.h"
#include "source/remote/origin.h"
#include "source/source.h"
#include "source/temporary.h"

#define MAX_LINKS 40
#define COPY_BYTES ((size_t)1 << 20)
/* In seconds, between attempts to open a pipe that has no reader yet. */
#define READER_INTERVAL 0.01

struct file_sink {
    int file, folder;
    bool is_stream, is_shown;
    char name[NAME_MAX + 1]; /* in the folder */
    char hidden[48];         /* the name that `file` has there for now, or "" */
    char path[];             /* for messages */
};

/* The helpers that return an int give 0 or an errno. */
static int outcome(int result)
{
    return result < 0 ? errno : 0;
}

static wpx_status fail(const char *path, int number, wpx_error *error)
{
    wpx_status status = number == ECANCELED ? watch_fail(error) : source_fail_system(error, number);
    error_prefix(error, path);
    return status;
}

/* Moves to the folder and name of `path`, which is relative to the present folder. */
static int move_to(file_sink *s, char *path)
{
    char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    if (strlen(name) > NAME_MAX)
        return ENAMETOOLONG;
    if (!*name)
        return slash ? EISDIR : ENOENT;
    memcpy(s->name, name, strlen(name) + 1);
    if (slash)
        slash[1] = '\0';
    int folder = openat(s->folder, slash ? path : ".", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return errno;
    if (s->folder >= 0)
        close(s->folder);
    s->folder = folder;
    return 0;
}

/* Follows links, also one whose file is yet to be made. Those of /proc, where /dev/stdout leads,
 * stand for a descriptor: whoever holds it would not see a file that took the name. */
static int locate(file_sink *s)
{
    char path[PATH_MAX];
    if (strlen(s->path) >= sizeof path)
        return ENAMETOOLONG;
    memcpy(path, s->path, strlen(s->path) + 1);
    for (int links = 0; links <= MAX_LINKS; links++) {
        int failure = move_to(s, path);
        if (failure)
            return failure;
        ssize_t length = readlinkat(s->folder, s->name, path, sizeof path - 1);
        if (length < 0)
            return errno == EINVAL || errno == ENOENT ? 0 : errno;
        path[length] = '\0';
        struct statfs system;
        s->is_stream = fstatfs(s->folder, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
        if (s->is_stream)
            return 0;
    }
    return ELOOP;
}

/* old->st_mode is 0 where there is no file. */
static int inspect(const file_sink *s, struct stat *old)
{
    if (fstatat(s->folder, s->name, old, 0) != 0) {
        old->st_mode = 0;
        return errno == ENOENT ? 0 : errno;
    }
    if (S_ISDIR(old->st_mode))
        return EISDIR;
    /* A rename asks only the folder for permission, and root is never refused. */
    if (S_ISREG(old->st_mode) && !(old->st_mode & 0222))
        return EACCES;
    return outcome(faccessat(s->folder, s->name, W_OK, AT_EACCESS));
}

static int link_as(const file_sink *s, const char *name)
{
    char handle[32];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", s->file);
    return outcome(linkat(AT_FDCWD, handle, s->folder, name, AT_SYMLINK_FOLLOW));
}

/* Links the file under a hidden name, or creates it there if there is none yet. */
static int take_hidden_name(file_sink *s, mode_t mode)
{
    static atomic_uint counter;
    int failure;
    do {
        snprintf(s->hidden, sizeof s->hidden, ".warpix-%d-%u.part", (int)getpid(), counter++);
        if (s->file >= 0) {
            failure = link_as(s, s->hidden);
        } else {
            s->file = openat(s->folder, s->hidden, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
            failure = outcome(s->file);
        }
    } while (failure == EEXIST);
    if (failure)
        s->hidden[0] = '\0';
    return failure;
}

static int create(file_sink *s)
{
    struct stat old;
    int failure = inspect(s, &old);
    if (failure)
        return failure;
    s->is_stream |= old.st_mode && !S_ISREG(old.st_mode);
    if (s->is_stream)
        return outcome(s->file = temporary_open());
    mode_t mode = old.st_mode ? 0600 : 0666;
    if (access("/proc/self/fd", X_OK) == 0)
        s->file = openat(s->folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    return s->file >= 0 ? 0 : take_hidden_name(s, mode);
}

wpx_status sink_open(const char *path, file_sink **sink, wpx_error *error)
{
    if (url_is(path))
        return FAIL(error, WPX_ERROR_SOURCE,
                    "%.*s:// URLs cannot be written; write a local file and upload it",
                    (int)strcspn(path, ":"), path);
    file_sink *s = calloc(1, sizeof *s + strlen(path) + 1);
    if (!s)
        return FAIL_MEMORY(error);
    s->file = -1;
    s->folder = AT_FDCWD;
    memcpy(s->path, path, strlen(path) + 1);
    int failure = locate(s);
    if (!failure)
        failure = create(s);
    if (failure) {
        sink_discard(s);
        return fail(path, failure, error);
    }
    *sink = s;
    return WPX_OK;
}

wpx_status sink_write(file_sink *sink, uint64_t offset, const void *data, size_t size,
                      wpx_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pwrite(sink->file, (const char *)data + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return fail(sink->path, count ? errno : ENOSPC, error);
    }
    return WPX_OK;
}

wpx_status sink_read(file_sink *sink, uint64_t offset, void *to, size_t size, wpx_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(sink->file, (char *)to + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            return fail(sink->path, count ? errno : EIO, error);
    }
    return WPX_OK;
}

static int write_all(int to, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        if (!watch_poll(to, POLLOUT))
            return ECANCELED;
        ssize_t count = write(to, bytes + done, size - done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || (errno != EINTR && errno != EAGAIN))
            return count ? errno : ENOSPC;
    }
    return 0;
}

static int copy_all(int from, int to, char *buffer)
{
    int failure = 0;
    ssize_t count;
    for (off_t offset = 0; !failure && (count = pread(from, buffer, COPY_BYTES, offset)) != 0;) {
        if (count > 0) {
            failure = write_all(to, buffer, (size_t)count);
            offset += count;
        } else if (errno != EINTR) {
            failure = errno;
        }
    }
    return failure;
}

/* Waits for a named pipe's reader, as a blocking open would, but can be cancelled. */
static int open_stream(const file_sink *s, int *stream)
{
    int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, failure;
    struct stat facts;
    while ((failure = outcome(*stream = openat(s->folder, s->name, flags))) == ENXIO &&
           fstatat(s->folder, s->name, &facts, 0) == 0 && S_ISFIFO(facts.st_mode))
        if (!watch_sleep(READER_INTERVAL))
            return ECANCELED;
    return failure;
}

/* A pipe whose reader has gone must give an error, not end the caller's process. */
static int pour(const file_sink *s)
{
    int stream, failure = open_stream(s, &stream);
    if (failure)
        return failure;
    sigset_t broken, before;
    sigemptyset(&broken);
    sigaddset(&broken, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken, &before);
    char *buffer = malloc(COPY_BYTES);
    failure = buffer ? copy_all(s->file, stream, buffer) : ENOMEM;
    free(buffer);
    if (failure == EPIPE)
        sigtimedwait(&broken, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    int closing = outcome(close(stream));
    return failure ? failure : closing;
}

/* Copies the old file's permissions, as far as the file system and the caller's rights allow. */
static void inherit_permissions(const file_sink *s, const struct stat *old)
{
    static const char acl_name[] = "system.posix_acl_access";
    mode_t mode = old->st_mode & 0777;
    if (fchown(s->file, old->st_uid, old->st_gid) != 0 &&
        fchown(s->file, (uid_t)-1, old->st_gid) != 0)
        mode &= ~(mode_t)0070 | (mode & 0007) << 3; /* another group gets no more than all others */
    char path[32 + NAME_MAX], acl[4096];
    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", s->folder, s->name);
    ssize_t size = getxattr(path, acl_name, acl, sizeof acl);
    if (size > 0)
        fsetxattr(s->file, acl_name, acl, (size_t)size, 0);
    else
        fremovexattr(s->file, acl_name);
    fchmod(s->file, mode);
}

static int give_name(file_sink *s)
{
    /* Network file systems report a full disk only when a descriptor is closed. */
    int copy = fcntl(s->file, F_DUPFD_CLOEXEC, 0);
    if (copy >= 0 && close(copy) != 0)
        return errno;
    if (s->is_shown)
        return 0;
    int failure = s->hidden[0] ? EEXIST : link_as(s, s->name);
    if (failure != EEXIST)
        return failure;

    struct stat old;
    if ((failure = inspect(s, &old)))
        return failure;
    if (old.st_mode) {
        if (!S_ISREG(old.st_mode))
            return EEXIST;
        inherit_permissions(s, &old);
        if (fsync(s->file) != 0 && errno != EINVAL)
            return errno;
    }
    if (!s->hidden[0] && (failure = take_hidden_name(s, 0)))
        return failure;
    if (renameat(s->folder, s->hidden, s->folder, s->name) != 0)
        return errno;
    s->hidden[0] = '\0';
    return 0;
}

bool sink_is_stream(const file_sink *sink)
{
    return sink->is_stream;
}

wpx_status sink_show(file_sink *sink, wpx_error *error)
{
    int failure = sink->is_shown ? 0 : give_name(sink);
    sink->is_shown |= !failure;
    return failure ? fail(sink->path, failure, error) : WPX_OK;
}

wpx_status sink_cut(file_sink *sink, uint64_t size, wpx_error *error)
{
    int failure = outcome(ftruncate(sink->file, (off_t)size));
    return failure ? fail(sink->path, failure, error) : WPX_OK;
}

wpx_status sink_publish(file_sink *sink, wpx_error *error)
{
    int failure = sink->is_stream ? pour(sink) : give_name(sink);
    wpx_status status = failure ? fail(sink->path, failure, error) : WPX_OK;
    sink_discard(sink);
    return status;
}

void sink_discard(file_sink *sink)
{
    if (!sink)
        return;
    if (sink->file >= 0)
        close(sink->file);
    if (sink->hidden[0])
        unlinkat(sink->folder, sink->hidden, 0);
    if (sink->folder >= 0)
        close(sink->folder);
    free(sink);
}
