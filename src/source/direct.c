#include "source/direct.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sizes.h"

/* Below this, starting libcufile and registering a file cost more than DMA saves. */
#define SMALLEST_BY_DEFAULT (16 * MIB)
#define TRIAL_BYTES (64 * KIB)
/* Several times what any release has needed. */
#define STATISTICS_BYTES (256 * KIB)
#define MOST_FILE_SYSTEMS 64

void direct_end(direct_reader *reader)
{
    if (!reader->source)
        return;
    if (gpu_enter(reader->gpu, NULL) == WPX_OK) {
        cufile.disown(reader->handle);
        gpu_leave();
    }
    close(reader->descriptor);
    reader->source = NULL;
}

/* DMA needs O_DIRECT. Some file systems refuse it, and compatibility mode does without. */
static wpx_status adopt(direct_reader *reader, const byte_source *source, wpx_error *error)
{
    direct_end(reader);
    cufile_result result = {0};
    for (int flags = O_DIRECT;; flags = 0) {
        wpx_status status = source_reopen(source, flags, &reader->descriptor, error);
        cufile_description file = {CUFILE_OPAQUE_DESCRIPTOR, {reader->descriptor}, NULL};
        if (status == WPX_OK && (result = cufile.adopt(&reader->handle, &file)).code == 0) {
            reader->source = source;
            return WPX_OK;
        }
        if (status == WPX_OK)
            close(reader->descriptor);
        if (flags == 0)
            return status != WPX_OK ? status
                                    : FAIL(error, WPX_ERROR_SOURCE,
                                           "libcufile refuses the file or its file system (error "
                                           "%d); io=\"posix\" reads it without",
                                           result.code);
    }
}

static wpx_status read_all(direct_reader *reader, const byte_source *source, size_t offset,
                           size_t size, uint8_t *to, wpx_error *error)
{
    if (reader->source != source)
        TRY(adopt(reader, source, error));
    for (size_t done = 0; done < size;) {
        ssize_t got = cufile.read(reader->handle, to + done, size - done,
                                  (off_t)(source->base + offset + done), 0);
        if (got == 0)
            return source_fail_changed(error);
        if (got == -1 && errno != EINTR)
            return source_fail_system(error, errno);
        if (got < -1)
            return FAIL(error, WPX_ERROR_SOURCE, "libcufile could not read it: error %zd", -got);
        done += got > 0 ? (size_t)got : 0;
    }
    return WPX_OK;
}

wpx_status direct_read(direct_reader *reader, const byte_source *source, size_t offset, size_t size,
                       void *to, wpx_error *error)
{
    TRY(gpu_enter(reader->gpu, error));
    wpx_status status = read_all(reader, source, offset, size, to, error);
    gpu_leave();
    return status;
}

/* Returns libcufile's statistics for this GPU, or zeros where it has none. */
static cufile_statistics count_reads(const gpu_context *gpu, uint8_t *room)
{
    cufile_statistics found = {0};
    int device;
    memset(room, 0, STATISTICS_BYTES);
    if (cuda.device_get(&device, gpu->index) != 0 || cuda.device_uuid(found.uuid, device) != 0 ||
        cufile.statistics(room).code != 0)
        return found;
    const void *place =
        memmem(room, STATISTICS_BYTES - sizeof found, found.uuid, sizeof found.uuid);
    if (place)
        memcpy(&found, place, sizeof found);
    return found;
}

/* A read succeeds in compatibility mode too, so only libcufile's own counts can tell. */
static wpx_status count_trial(gpu_context *gpu, const byte_source *source, void *to, uint8_t *room,
                              bool *direct, wpx_error *reason)
{
    int level = 0;
    cufile.level(&level);
    cufile.set_level(CUFILE_STATISTICS_BY_GPU);
    direct_reader reader = {.gpu = gpu};
    cufile_statistics before = count_reads(gpu, room);
    wpx_status status = direct_read(&reader, source, 0, TRIAL_BYTES, to, reason);
    cufile_statistics after = count_reads(gpu, room);
    direct_end(&reader);
    cufile.set_level(level);
    TRY(status);
    bool copied = after.posix_reads > before.posix_reads;
    *direct =
        !copied && after.peer_reads + after.module_reads > before.peer_reads + before.module_reads;
    error_set(reason, WPX_OK, "%s",
              *direct  ? "libcufile counted a trial read as DMA"
              : copied ? "libcufile took a trial read through host memory"
                       : "libcufile counted no DMA for a trial read");
    return WPX_OK;
}

static wpx_status run_trial(gpu_context *gpu, const byte_source *source, bool *direct,
                            wpx_error *reason)
{
    *direct = false;
    TRY(cufile_start(gpu, reason));
    if (!cufile.level || !cufile.set_level || !cufile.statistics) {
        error_set(reason, WPX_OK, "this libcufile is too old to say whether it does DMA");
        return WPX_OK;
    }
    TRY(gpu_enter(gpu, reason));
    device_address memory = 0;
    uint8_t *room = malloc(STATISTICS_BYTES);
    wpx_status status =
        room ? cuda_check(cuda.allocate(&memory, TRIAL_BYTES), "allocate memory", reason)
             : FAIL_MEMORY(reason);
    if (status == WPX_OK) {
        status = count_trial(gpu, source, (void *)memory, room, direct, reason);
        cuda.release(memory);
    }
    free(room);
    gpu_leave();
    return status;
}

/* Guards the trials, whose counts must not mix, and what they have shown. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct verdict {
    const gpu_context *gpu;
    dev_t file_system;
    bool direct;
} verdicts[MOST_FILE_SYSTEMS];

static bool does_dma(gpu_context *gpu, const byte_source *source, dev_t file_system)
{
    pthread_mutex_lock(&lock);
    struct verdict *at = verdicts;
    while (at < verdicts + MOST_FILE_SYSTEMS - 1 && at->gpu &&
           (at->gpu != gpu || at->file_system != file_system))
        at++;
    if (at->gpu != gpu || at->file_system != file_system) {
        *at = (struct verdict){gpu, file_system, false};
        run_trial(gpu, source, &at->direct, NULL);
    }
    bool direct = at->direct;
    pthread_mutex_unlock(&lock);
    return direct;
}

/* The page cache is faster than any drive. One page in the middle speaks for the file. */
static bool is_cached(int descriptor, size_t size)
{
    unsigned char cached = 0;
    /* Of a file that it may not write, the kernel says that all is cached. */
    struct stat facts;
    if (fstat(descriptor, &facts) != 0 || (geteuid() != 0 && geteuid() != facts.st_uid))
        return false;
    void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, descriptor, (off_t)(size / 2 / MIB * MIB));
    if (page == MAP_FAILED)
        return false;
    mincore(page, 1, &cached);
    munmap(page, 1);
    return cached & 1;
}

bool direct_chosen(gpu_context *gpu, wpx_io io, const byte_source *source)
{
    if (!gpu || !source->path || io != WPX_IO_DEFAULT)
        return gpu && source->path && io == WPX_IO_CUFILE;
    int descriptor;
    if (source->size < SMALLEST_BY_DEFAULT || !cufile_may_be_direct() ||
        source_reopen(source, 0, &descriptor, NULL) != WPX_OK)
        return false;
    struct stat facts;
    bool cold = !is_cached(descriptor, source->size) && fstat(descriptor, &facts) == 0;
    close(descriptor);
    return cold && does_dma(gpu, source, facts.st_dev);
}

/* Finds a regular file in the folder that is long enough for a trial. */
static bool find_sample(const char *folder, char path[PATH_MAX])
{
    DIR *listing = opendir(folder);
    bool found = false;
    for (struct dirent *entry; listing && !found && (entry = readdir(listing));) {
        struct stat facts;
        found = snprintf(path, PATH_MAX, "%s/%s", folder, entry->d_name) < PATH_MAX &&
                stat(path, &facts) == 0 && S_ISREG(facts.st_mode) &&
                (size_t)facts.st_size >= TRIAL_BYTES && access(path, R_OK) == 0;
    }
    if (listing)
        closedir(listing);
    return found;
}

wpx_status direct_probe(gpu_context *gpu, const char *folder, bool *direct, wpx_error *reason)
{
    char path[PATH_MAX];
    *direct = false;
    TRY(cufile_start(gpu, reason));
    if (!cufile_may_be_direct()) {
        error_set(reason, WPX_OK, "the nvidia-fs module is not loaded, and use_pci_p2pdma is off");
        return WPX_OK;
    }
    if (!find_sample(folder, path)) {
        error_set(reason, WPX_OK, "%s has no file of 64 KiB or more for a trial read", folder);
        return WPX_OK;
    }
    byte_source source;
    wpx_status status = source_open(&source, &(wpx_source){.path = path}, reason);
    pthread_mutex_lock(&lock);
    if (status == WPX_OK)
        status = run_trial(gpu, &source, direct, reason);
    /* It is the folder that cuFile cannot serve. */
    if (status == WPX_ERROR_SOURCE && reason)
        reason->status = WPX_OK;
    status = status == WPX_ERROR_SOURCE ? WPX_OK : status;
    pthread_mutex_unlock(&lock);
    source_close(&source);
    return status;
}
