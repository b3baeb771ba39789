/* Writes .npy and .ppm files, each under a temporary name until it is complete. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli.h"

/* A result is brought to the host in slices of at most this size. */
#define MAX_DOWNLOAD_BYTES ((size_t)32 << 20)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the .npy header says little-endian");

const char *npy_type_code(wpx_dtype dtype)
{
    static const char *const codes[] = {
        [WPX_UINT8] = "u1",     [WPX_INT8] = "i1",       [WPX_UINT16] = "u2",  [WPX_INT16] = "i2",
        [WPX_UINT32] = "u4",    [WPX_INT32] = "i4",      [WPX_UINT64] = "u8",  [WPX_INT64] = "i8",
        [WPX_FLOAT16] = "f2",   [WPX_FLOAT32] = "f4",    [WPX_FLOAT64] = "f8", [WPX_BOOL] = "b1",
        [WPX_COMPLEX64] = "c8", [WPX_COMPLEX128] = "c16"};
    return (size_t)dtype < sizeof codes / sizeof *codes ? codes[dtype] : NULL;
}

static size_t sample_count(const wpx_view *image)
{
    size_t count = 1;
    for (int i = 0; i < image->ndim; i++)
        count *= (size_t)image->shape[i];
    return count;
}

/* Version 1.0: magic, the length of a Python dict, and that dict, padded to end on 64 bytes. */
static void write_npy_header(FILE *file, const wpx_view *image)
{
    enum { PREAMBLE = 10, ALIGNMENT = 64 };
    char dict[96 + 22 * WPX_MAX_DIMS]; /* an int64 and ", " take at most 22 characters */
    int length = sprintf(dict, "{'descr': '<%s', 'fortran_order': False, 'shape': (",
                         npy_type_code(image->dtype));
    for (int i = 0; i < image->ndim; i++)
        length += sprintf(dict + length, "%" PRId64 ", ", image->shape[i]);
    length += sprintf(dict + length, ")}");
    int padded = (PREAMBLE + length + ALIGNMENT) / ALIGNMENT * ALIGNMENT - PREAMBLE;
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded & 0xFF, padded >> 8, padded - 1, dict);
}

/* RGB is P6 and grey is P5. */
static void write_ppm_header(FILE *file, const wpx_view *image, int bits)
{
    bool wide = image->dtype == WPX_UINT16;
    /* The maximum also tells a reader how wide the samples are. */
    int maximum = !wide ? 255 : bits > 8 ? (1 << bits) - 1 : 65535;
    fprintf(file, "P%d\n%" PRId64 " %" PRId64 "\n%d\n", image->ndim == 2 ? 5 : 6, image->shape[1],
            image->shape[0], maximum);
}

/* With a mode, a result has the channel axis exactly if it is RGB. */
static bool fits_ppm(const wpx_view *image, const save_options *options)
{
    return (image->dtype == WPX_UINT8 || image->dtype == WPX_UINT16) &&
           (options->grey ? image->ndim == 2 : image->ndim == 3 && image->shape[2] == 3);
}

/* In a .ppm, two-byte samples are big-endian. */
static wpx_status write_slice(FILE *file, const wpx_array *slice, file_format format,
                              wpx_error *error)
{
    wpx_array *copy;
    wpx_status status = wpx_array_copy(slice, (wpx_device){WPX_DEVICE_CPU}, &copy, error);
    if (status != WPX_OK)
        return status;
    const wpx_view *view = wpx_array_view(copy);
    size_t count = sample_count(view);
    if (format == FORMAT_PPM && view->dtype == WPX_UINT16) {
        uint16_t *samples = view->data;
        for (size_t i = 0; i < count; i++)
            samples[i] = (uint16_t)(samples[i] << 8 | samples[i] >> 8);
    }
    fwrite(view->data, wpx_dtype_size(view->dtype), count, file);
    wpx_array_release(copy);
    return WPX_OK;
}

/* Cuts along the first axis. Each level of recursion drops that axis, or reaches a slice that is
 * small enough to download. */
static wpx_status write_samples(FILE *file, const wpx_array *image, file_format format,
                                wpx_error *error)
{
    const wpx_view *view = wpx_array_view(image);
    size_t bytes = sample_count(view) * wpx_dtype_size(view->dtype);
    if (bytes <= MAX_DOWNLOAD_BYTES)
        return write_slice(file, image, format, error);
    int64_t rows = (int64_t)(MAX_DOWNLOAD_BYTES / (bytes / (size_t)view->shape[0]));
    wpx_status status = WPX_OK;
    for (int64_t row = 0; row < view->shape[0] && status == WPX_OK && !ferror(file);
         row += rows ? rows : 1) {
        wpx_index index = {rows ? WPX_INDEX_SLICE : WPX_INDEX_INTEGER, row, row + rows, 1};
        wpx_array *part;
        status = wpx_array_index(image, &index, 1, &part, error);
        if (status == WPX_OK) {
            status = write_samples(file, part, format, error);
            wpx_array_release(part);
        }
    }
    return status;
}

int make_folders(const char *folder)
{
    if (is_folder(folder))
        return 0;
    char *path = format_text("%s/", folder);
    int failure = 0;
    for (char *slash = strchr(path + 1, '/'); slash && !failure; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0) {
            int cause = errno == EEXIST ? ENOTDIR : errno;
            failure = is_folder(path) ? 0 : cause;
        }
        *slash = '/';
    }
    free(path);
    return failure;
}

static char unfinished_path[PATH_MAX];
static atomic_bool unfinished;

static void on_signal(int number)
{
    if (unfinished)
        unlink(unfinished_path);
    signal(number, SIG_DFL);
    raise(number);
}

void guard_unfinished_files(void)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (signal(signals[i], on_signal) == SIG_IGN) /* as under nohup */
            signal(signals[i], SIG_IGN);
    /* A write past `ulimit -f` then fails like any other. */
    signal(SIGXFSZ, SIG_IGN);
}

/* Sets errno if it returns NULL. The folder may be shared, or hold the litter of a killed run. */
static FILE *open_unfinished(const char *folder)
{
    for (unsigned attempt = 0;; attempt++) {
        if (snprintf(unfinished_path, sizeof unfinished_path, "%s/.warpix-%d-%u.tmp", folder,
                     (int)getpid(), attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            return NULL;
        }
        unfinished = true;
        FILE *file = fopen(unfinished_path, "wbx");
        unfinished = file != NULL;
        if (file || errno != EEXIST)
            return file;
    }
}

static int publish(const char *path, bool overwrite)
{
    if (!overwrite) {
        if (renameat2(AT_FDCWD, unfinished_path, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
            return 0;
        /* NFS and some others lack the flag; there the check in write_file has to do. */
        if (errno != EINVAL && errno != ENOSYS)
            return errno;
    }
    return rename(unfinished_path, path) == 0 ? 0 : errno;
}

/* Returns 0 or an errno, which is EIO where `error` tells the cause. */
static int write_file(const wpx_array *image, int bits, const char *path,
                      const save_options *options, wpx_error *error)
{
    struct stat status;
    if (!options->overwrite && lstat(path, &status) == 0)
        return EEXIST;
    char *folder = format_text("%.*s.", (int)(last_part(path) - path), path);
    int failure = make_folders(folder);
    FILE *file = failure ? NULL : open_unfinished(folder);
    if (!file && !failure)
        failure = errno;
    free(folder);
    if (!file)
        return failure;

    if (options->format == FORMAT_NPY)
        write_npy_header(file, wpx_array_view(image));
    else
        write_ppm_header(file, wpx_array_view(image), bits);
    bool fetched = write_samples(file, image, options->format, error) == WPX_OK;
    bool write_failed = !fetched || ferror(file);
    int cause = fetched ? errno : EIO;
    if (fclose(file) != 0)
        failure = errno;
    else
        failure = write_failed ? cause : publish(path, options->overwrite);
    if (failure)
        unlink(unfinished_path);
    unfinished = false;
    return failure;
}

char *save_image(const wpx_array *image, int bits, const char *path, const save_options *options)
{
    if (options->format == FORMAT_PPM && !fits_ppm(wpx_array_view(image), options))
        return format_text("a .ppm holds one plane of uint8 or uint16 pixels: choose one with "
                           "--index or --page, or use --format npy");
    wpx_error error = {0};
    int failure = write_file(image, bits, path, options, &error);
    if (failure == EEXIST)
        return format_text("%s exists; --overwrite replaces it", path);
    return failure ? format_text("cannot write %s: %s", path,
                                 error.status ? error.message : strerror(failure))
                   : NULL;
}
