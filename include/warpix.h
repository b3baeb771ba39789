/* warpix: images from files or memory straight into GPU arrays.
 *
 * Conventions
 * - Every function is thread-safe. None prints or exits.
 * - A function that can fail returns a wpx_status and, if `error` is not NULL, describes the
 *   failure there. Its other results are then unset, and the caller owns nothing new.
 * - A struct that starts with `struct_size` can grow in later releases. Zero it, then set that
 *   field to its sizeof; WPX_INIT does both. Zero always means the default.
 * - A stream is a CUstream or cudaStream_t of the device's primary context. NULL means none, so
 *   name CUDA's default stream as WPX_STREAM_LEGACY.
 * - No call invalidates a CUDA graph capture, on any thread. A call cannot be captured itself, so a
 *   stream that is being captured is a WPX_ERROR_DEVICE.
 * - CUDA starts only when a call needs a GPU. The driver is libcuda.so.1, or the file that the
 *   environment variable WARPIX_CUDA_DRIVER names.
 */
#ifndef WARPIX_H
#define WARPIX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WPX_VERSION "0.1.0"
#define WPX_API __attribute__((visibility("default")))

/* wpx_read_options options = WPX_INIT(wpx_read_options); */
#ifdef __cplusplus
#define WPX_INIT(type)                                                                             \
    [] {                                                                                           \
        type zeroed = {};                                                                          \
        zeroed.struct_size = sizeof zeroed;                                                        \
        return zeroed;                                                                             \
    }()
#else
#define WPX_INIT(type) {.struct_size = sizeof(type)}
#endif

/* Returns the version of the library that is loaded. */
WPX_API const char *wpx_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum wpx_status {
    WPX_OK = 0,
    WPX_ERROR_ARGUMENT = 1,    /* an option or a destination is wrong, or does not fit the image */
    WPX_ERROR_CORRUPT = 2,     /* the file is empty, truncated or damaged */
    WPX_ERROR_UNSUPPORTED = 3, /* another format, or a variant that we do not decode */
    WPX_ERROR_LIMIT = 4,       /* one of the max_ fields, the scratch cap, or a fixed limit */
    WPX_ERROR_SOURCE = 5,      /* the bytes could not be read; see os_error */
    WPX_ERROR_DEVICE = 6,      /* no usable GPU, a failed CUDA call, or GPU memory ran out */
    WPX_ERROR_MEMORY = 7,      /* host memory ran out */
    WPX_ERROR_CANCELLED = 8,   /* a callback stopped the call, or stop_on_error did */
    WPX_ERROR_INDEX = 9        /* an index lies outside the array */
} wpx_status;

typedef struct wpx_error {
    wpx_status status;
    int os_error;       /* errno where the system refused, else 0 */
    char message[1016]; /* "source: cause"; holds a path's bytes, so it may not be UTF-8 */
} wpx_error;

/* ---- Devices and streams --------------------------------------------------------------------- */

typedef enum wpx_device_kind {
    WPX_DEVICE_AUTO = 0, /* the current GPU if it is usable, else the CPU */
    WPX_DEVICE_CPU = 1,
    WPX_DEVICE_CUDA = 2
} wpx_device_kind;

/* As an index: the GPU of the calling thread's current CUDA context, else GPU 0. */
#define WPX_CURRENT_GPU (-1)

typedef struct wpx_device {
    wpx_device_kind kind;
    int index; /* for WPX_DEVICE_CUDA */
} wpx_device;

#define WPX_STREAM_LEGACY ((void *)1)
#define WPX_STREAM_PER_THREAD ((void *)2)

/* Turns `wanted` into the CPU or a numbered, usable GPU. WPX_DEVICE_AUTO never fails: where it
 * gives the CPU although the machine has a GPU, error->status is WPX_ERROR_DEVICE and the message
 * says why; otherwise error->status is WPX_OK. */
WPX_API wpx_status wpx_device_resolve(wpx_device wanted, wpx_device *device, wpx_error *error);

/* Finds the GPU that holds `pointer`, or the CPU for memory that is not a GPU's. Starts CUDA. */
WPX_API wpx_status wpx_device_of_pointer(const void *pointer, wpx_device *device, wpx_error *error);

/* Lends a non-blocking stream, for callers that have no CUDA runtime of their own: hand it to a
 * DLPack producer, then name it in a wpx_view. Release it after the call that used it. */
WPX_API wpx_status wpx_stream_acquire(wpx_device device, void **stream, wpx_error *error);
WPX_API void wpx_stream_release(wpx_device device, void *stream);

/* Returns how many threads decode and stage: the cores that the process's affinity and container
 * allow, unless the environment variable WARPIX_THREADS names a number. */
WPX_API int wpx_thread_count(void);

typedef struct wpx_system_info {
    size_t struct_size;
    int threads;                      /* as wpx_thread_count gives */
    const char *jpeg_library;         /* name and version */
    bool jpeg_deep;                   /* whether it decodes 12-bit and lossless files */
    bool jpeg_arithmetic;             /* whether it decodes arithmetic coding */
    const char *kernel_architectures; /* that the embedded kernels were built for */
    int driver_version;               /* CUDA's, such as 13000; 0 without a driver */
    int gpu_count;
} wpx_system_info;

/* Fills `info` in any case. WPX_ERROR_DEVICE says why gpu_count is 0. Starts CUDA. */
WPX_API wpx_status wpx_get_system_info(wpx_system_info *info, wpx_error *error);

typedef struct wpx_gpu_info {
    size_t struct_size;
    char name[128];
    int compute_major, compute_minor;
    uint64_t memory_bytes;
} wpx_gpu_info;

/* Describes a GPU. wpx_device_resolve says whether our kernels run on it. */
WPX_API wpx_status wpx_get_gpu_info(int index, wpx_gpu_info *info, wpx_error *error);

/* ---- Scratch memory --------------------------------------------------------------------------
 * Scratch is the GPU memory and the pinned host memory that decoding works in, counted together
 * over all GPUs. It is kept between calls and never grows past the limit. Concurrent calls wait for
 * it. Results are not scratch. The default limit is 1 GiB, but at most an eighth of any GPU that
 * has been used, and a quarter of a container's memory. */

WPX_API size_t wpx_scratch_limit(void);
/* Sets the limit, which is at least 1 MiB. Idle scratch above the new limit is freed, and the rest
 * when its call ends. */
WPX_API wpx_status wpx_set_scratch_limit(size_t bytes, wpx_error *error);
/* Returns the bytes of scratch that are held now. */
WPX_API size_t wpx_scratch_size(void);
/* Gives idle scratch, the memory of released arrays, downloads and headers, and what
 * wpx_source.is_selection has kept, back to the system. May wait for all work that is queued on a
 * GPU. */
WPX_API void wpx_release_scratch(void);

/* ---- Arrays ---------------------------------------------------------------------------------- */

typedef enum wpx_dtype {
    WPX_DTYPE_DEFAULT = 0,
    WPX_UINT8 = 1,
    WPX_INT8 = 2,
    WPX_UINT16 = 3,
    WPX_INT16 = 4,
    WPX_UINT32 = 5,
    WPX_INT32 = 6,
    WPX_UINT64 = 7,
    WPX_INT64 = 8,
    WPX_FLOAT16 = 9,
    WPX_BFLOAT16 = 10,
    WPX_FLOAT32 = 11,
    WPX_FLOAT64 = 12,
    /* Arrays can hold these three; pixels are not converted to them. */
    WPX_BOOL = 13,
    WPX_COMPLEX64 = 14,
    WPX_COMPLEX128 = 15
} wpx_dtype;

/* These return a dtype's bytes per element and its NumPy name; 0 and NULL for a value that is no
 * dtype. */
WPX_API size_t wpx_dtype_size(wpx_dtype dtype);
WPX_API const char *wpx_dtype_name(wpx_dtype dtype);

#define WPX_MAX_DIMS 16

/* Describes memory without owning it. */
typedef struct wpx_view {
    void *data; /* element [0, 0, ...]; it and the strides are multiples of the element size */
    wpx_device device; /* the CPU or a numbered GPU */
    void *stream;      /* where the owner's unfinished work on this memory is queued, or NULL */
    wpx_dtype dtype;
    int ndim;
    int64_t shape[WPX_MAX_DIMS];
    int64_t strides[WPX_MAX_DIMS]; /* in bytes; may be negative */
} wpx_view;

typedef enum wpx_route {
    WPX_ROUTE_NONE = 0,  /* not decoded: a wrapped array, or a failed image */
    WPX_ROUTE_GPU = 1,   /* our kernels did everything */
    WPX_ROUTE_CPU = 2,   /* a codec library decoded it, or a part of it */
    WPX_ROUTE_HYBRID = 3 /* entropy decoding on the CPU, the rest on the GPU */
} wpx_route;

/* Returns a route's name: "gpu", "cpu" or "hybrid"; NULL otherwise. */
WPX_API const char *wpx_route_name(wpx_route route);

/* A counted reference to finished data: no stream has to wait for it. Each function that yields
 * an array gives the caller one reference. */
typedef struct wpx_array wpx_array;

/* Returns the array's view, which is valid for as long as the array is. */
WPX_API const wpx_view *wpx_array_view(const wpx_array *array);
WPX_API wpx_route wpx_array_route(const wpx_array *array);
WPX_API wpx_array *wpx_array_retain(wpx_array *array);
/* Drops a reference. Accepts NULL. Never blocks on the GPU; safe on any thread, in a forked child
 * and at exit. */
WPX_API void wpx_array_release(wpx_array *array);

/* For wpx_array_use_on_stream, where the stream is not known. */
#define WPX_STREAM_ANY ((void *)-1)
/* For wpx_array_use_on_stream: the legacy stream alone. WPX_STREAM_LEGACY also covers the blocking
 * streams, which CUDA orders with it, and its memory is therefore reused later. */
#define WPX_STREAM_LEGACY_ONLY ((void *)-2)

/* Says that `stream` may still use the array when the last reference goes. Its memory is then
 * reused only after the work queued by that time. The stream may be destroyed before that. This
 * has no effect on memory that is the caller's: wrapped, allocated or `out`. */
WPX_API void wpx_array_use_on_stream(wpx_array *array, void *stream);

/* Whether others may have work queued on the array's memory: it is the caller's, or
 * wpx_array_use_on_stream has named a stream for it. */
WPX_API bool wpx_array_is_shared(const wpx_array *array);

/* Wraps the caller's memory, after waiting for view->stream. On success `release(user)`, if not
 * NULL, is called once, on whichever thread drops the last reference. */
WPX_API wpx_status wpx_array_wrap(const wpx_view *view, void (*release)(void *user), void *user,
                                  wpx_array **array, wpx_error *error);

/* Makes a C-ordered copy on `device`, aligned to 256 bytes, with the same route. */
WPX_API wpx_status wpx_array_copy(const wpx_array *array, wpx_device device, wpx_array **copy,
                                  wpx_error *error);

typedef enum wpx_index_kind {
    WPX_INDEX_SLICE = 0,    /* start:stop:step as in Python; WPX_INDEX_OPEN for an omitted part */
    WPX_INDEX_INTEGER = 1,  /* start, negative from the end; drops the axis */
    WPX_INDEX_ELLIPSIS = 2, /* as many whole axes as the others leave */
    WPX_INDEX_NEW_AXIS = 3,
    /* The `positions` of a wpx_source, for one axis at most. As in NumPy, that axis comes first if
     * another kind of index stands between this and an integer. */
    WPX_INDEX_LIST = 4
} wpx_index_kind;

#define WPX_INDEX_OPEN INT64_MIN

typedef struct wpx_index {
    wpx_index_kind kind;
    int64_t start, stop, step;
} wpx_index;

/* Applies NumPy's basic indexing. The result shares the array's memory. */
WPX_API wpx_status wpx_array_index(const wpx_array *array, const wpx_index *index, size_t count,
                                   wpx_array **part, wpx_error *error);

/* ---- Textures -------------------------------------------------------------------------------- */

typedef enum wpx_filter { WPX_FILTER_NEAREST = 0, WPX_FILTER_LINEAR = 1 } wpx_filter;

typedef enum wpx_address {
    WPX_ADDRESS_CLAMP = 0,
    WPX_ADDRESS_BORDER = 1, /* outside the image, a texture reads as zero */
    WPX_ADDRESS_WRAP = 2,   /* wrapping and mirroring need normalized coordinates */
    WPX_ADDRESS_MIRROR = 3
} wpx_address;

typedef struct wpx_texture_options {
    size_t struct_size;
    wpx_filter filter; /* linear filtering reads 8-bit and 16-bit integers as floats from 0 to 1 */
    wpx_address address;
    bool normalized; /* coordinates run from 0 to 1 */
} wpx_texture_options;

/* A CUDA array and a texture object of the primary context. */
typedef struct wpx_texture wpx_texture;

/* Copies a GPU array of the shape (H, W) or (H, W, C), with 1, 2 or 4 channels. `options` may be
 * NULL. */
WPX_API wpx_status wpx_texture_make(const wpx_array *array, const wpx_texture_options *options,
                                    wpx_texture **texture, wpx_error *error);
/* These return the texture's CUarray, and its CUtexObject. */
WPX_API void *wpx_texture_array(const wpx_texture *texture);
WPX_API uint64_t wpx_texture_handle(const wpx_texture *texture);
/* Frees a texture. Accepts NULL. Waits for the GPU's queued work, which may be using it. */
WPX_API void wpx_texture_free(wpx_texture *texture);

/* ---- Sources --------------------------------------------------------------------------------- */

/* AWS credentials. */
typedef struct wpx_credentials {
    size_t struct_size;
    const char *key, *secret, *token;
    int64_t expires; /* in seconds since 1970, or 0 if that is not known */
} wpx_credentials;

typedef enum wpx_switch { WPX_SWITCH_DEFAULT, WPX_SWITCH_OFF, WPX_SWITCH_ON } wpx_switch;

/* Where a request names its bucket. */
typedef enum wpx_s3_addressing {
    WPX_S3_ADDRESSING_DEFAULT,
    WPX_S3_ADDRESSING_AUTO, /* in the host on Amazon, if it fits there; else in the path */
    WPX_S3_ADDRESSING_PATH,
    WPX_S3_ADDRESSING_VIRTUAL /* in the host */
} wpx_s3_addressing;

/* How URLs are reached. What is not set comes from the AWS variables and files. */
typedef struct wpx_storage_options {
    size_t struct_size;
    const char *key, *secret, *token;
    const char *profile, *region, *endpoint_url;
    bool anonymous, requester_pays;

    /* The callback that is asked for credentials at first, before they expire and when the server
     * calls them expired; on any thread, but one at a time. Its strings must last until it is next
     * called. False fails the read, with the message that it has left in `error`. */
    bool (*credentials)(void *user, wpx_credentials *credentials, wpx_error *error);
    void (*release)(void *user); /* if not NULL, is called with the last reference */
    void *user;

    /* Each "Name: value". They go to the URL's own host, and to no other after a redirect. */
    const char *const *headers;
    size_t header_count;
    const char *ca_bundle; /* a file of certificates to trust, in place of the system's */
    int max_attempts;      /* for each request; default 5 */
    double timeout;        /* in seconds without progress; default 30 */
    int max_connections;   /* to each host; default 64 */

    /* The most bytes to take from a server that ignores Range and sends a whole object. Default:
     * 64 GiB, or 4 GiB if it announces no size. */
    uint64_t max_spool_bytes;
    double connect_timeout;               /* in seconds, where that is less than `timeout` */
    const char *http_proxy, *https_proxy; /* in place of the variables, `no_proxy` included */

    /* Zero leaves each of the next five fields to the AWS variables and files. */
    wpx_s3_addressing s3_addressing;
    wpx_switch s3_fips, s3_dualstack, s3_accelerate; /* choose among Amazon's own hosts */
    wpx_switch ignore_aws_endpoints; /* ignores the endpoints that the variables and files name */

    bool ignore_aws_config; /* no AWS variable or file is read, not even for keys */
    bool plain_http;        /* reaches Amazon's own hosts without TLS */
    bool version_aware;     /* an s3:// URL may end in ?versionId=... */

    /* Like `credentials`, but asked only where the library finds no keys itself: when the variables
     * or the profile name a role, SSO, a process or a container; and, with `instance_role`, after
     * Amazon has denied an unsigned request. It returns true without a key if it has none.
     * If `release` is set, a cancelled call does not wait for either function to return. */
    bool (*find_credentials)(void *user, bool instance_role, wpx_credentials *credentials,
                             wpx_error *error);
} wpx_storage_options;

/* Storage options, with the credentials and bucket regions that have been found for them. */
typedef struct wpx_storage wpx_storage;

/* Copies the options, which may be NULL. Contacts no server. */
WPX_API wpx_status wpx_storage_make(const wpx_storage_options *options, wpx_storage **storage,
                                    wpx_error *error);
/* Drops a reference. Accepts NULL. Files that were opened with the storage keep it alive. */
WPX_API void wpx_storage_release(wpx_storage *storage);

/* A file whose bytes the caller's own functions read. */
typedef struct wpx_reader {
    size_t struct_size;
    uint64_t size;
    /* Fills all `size` bytes, which lie within the file; on any thread, and on several at once.
     * False fails the image, with the message and os_error that it has left in `error`. */
    bool (*read)(void *user, uint64_t offset, size_t size, void *to, wpx_error *error);
    void *user;

    /* Set both `retain` and `release`, or neither. They count the library's references to `user`,
     * on any thread. With them, a cancelled call does not wait for `read` or `open` to return. */
    void (*retain)(void *user);
    void (*release)(void *user);

    /* If set, it stands in for `size` and `read`, so that the files of a batch are opened side by
     * side. It fills `opened`, whose struct_size is set, and hands over one reference to that.
     * `beside` is NULL for the file itself, or names another file of its OME data set in the same
     * folder. It fails as `read` does, with ENOENT where there is no such file. */
    bool (*open)(void *user, const char *beside, struct wpx_reader *opened, wpx_error *error);

    const char *version; /* for wpx_file_version, or NULL */
} wpx_reader;

/* An open file; see wpx_open. */
typedef struct wpx_file wpx_file;

typedef enum wpx_interpolation {
    WPX_BILINEAR = 0,
    WPX_BICUBIC = 1,
    WPX_LANCZOS = 2,
    WPX_NEAREST = 3
} wpx_interpolation;

/* The ops change 8-bit grey or RGB pixels, exactly as the Pillow function beside each does. All but
 * the last two leave alpha as it is. */
typedef enum wpx_op_kind {
    WPX_OP_NONE = 0,
    WPX_OP_BRIGHTNESS = 1,   /* ImageEnhance.Brightness, by a factor */
    WPX_OP_CONTRAST = 2,     /* ImageEnhance.Contrast, by a factor */
    WPX_OP_COLOR = 3,        /* ImageEnhance.Color, by a factor */
    WPX_OP_SHARPNESS = 4,    /* ImageEnhance.Sharpness, by a factor */
    WPX_OP_POSTERIZE = 5,    /* ImageOps.posterize, to 0 to 8 bits */
    WPX_OP_SOLARIZE = 6,     /* ImageOps.solarize, from a threshold on */
    WPX_OP_SOLARIZE_ADD = 7, /* timm's solarize_add: adds 0 to 255 to the samples below 128 */
    WPX_OP_AUTOCONTRAST = 8, /* ImageOps.autocontrast */
    WPX_OP_EQUALIZE = 9,     /* ImageOps.equalize */
    WPX_OP_INVERT = 10,      /* ImageOps.invert */
    WPX_OP_GRAYSCALE = 11,   /* ImageOps.grayscale, in each of the colour channels */
    WPX_OP_HUE = 12,         /* torchvision's adjust_hue, by -0.5 to 0.5 */
    WPX_OP_BLUR = 13,        /* ImageFilter.GaussianBlur, with a radius */
    WPX_OP_AFFINE = 14       /* Image.transform with AFFINE; it also takes palette indices */
} wpx_op_kind;

/* Ops lie in arrays, so this struct keeps its size in later releases. */
typedef struct wpx_op {
    wpx_op_kind kind;
    wpx_interpolation interpolation; /* for WPX_OP_AFFINE; not WPX_LANCZOS */
    /* For WPX_OP_AFFINE, outside the image: zeros, one value for all channels, or a colour. */
    uint32_t fill_count;
    uint8_t fill[4];
    /* The op's one number, or Pillow's six: the pixel at (x, y) comes from (a x + b y + c,
     * d x + e y + f). */
    double values[6];
} wpx_op;

/* Returns an op's name in Python, such as "blur"; NULL for WPX_OP_NONE and for what is no kind. */
WPX_API const char *wpx_op_name(wpx_op_kind kind);
/* Checks an op's kind and numbers, as the reading calls do. */
WPX_API wpx_status wpx_op_check(const wpx_op *op, wpx_error *error);

/* As both sides of a source's pad: the largest height and width among such sources of the batch. */
#define WPX_PAD_TO_BATCH (-1)

#define WPX_DEFAULT_MAX_PAGES ((uint64_t)1 << 22)
#define WPX_DEFAULT_MAX_TAGS 4096
#define WPX_DEFAULT_MAX_METADATA_BYTES ((uint64_t)1 << 30)

/* What to read: an encoded file, and a part of it. All that it points to must stay unchanged until
 * the call, or its job, has ended. */
typedef struct wpx_source {
    size_t struct_size;
    /* The bytes come from `file`, or else `path`, which may be an s3://, http://, https:// or data:
     * URL, or else `reader`, or else `size` bytes at `data`. The format is told by content. */
    const char *path;
    const void *data;
    size_t size;
    wpx_device data_device; /* a numbered GPU, if `data` is in its memory */
    void *data_stream;      /* where unfinished work on that memory is queued, or NULL */
    const wpx_reader *reader;
    wpx_storage *storage; /* for a URL; NULL for the defaults */
    const char *name;     /* for messages; default: the path, else the position in the batch */
    wpx_file *file;       /* the caller keeps its reference until the call or job has ended */

    /* A pyramid level of a series, as tifffile groups pages; by default the first, at full size. A
     * file of one image, such as a JPEG, has one series of one page. */
    size_t series, level;
    /* Chooses one top-level page, negative from the end, in place of a series and level. */
    bool by_page;
    int64_t page;
    bool keep_axes; /* do not drop the axes of length 1 that the file's metadata declares */

    /* Then NumPy's indexing. Only the chunks that it touches are read. */
    const wpx_index *index;
    size_t index_count;
    /* Then, after `orient`, a region: a rectangle on the Y and X axes. To reach outside the image
     * it needs the option `fill`. */
    bool has_region;
    int64_t top, left, height, width;
    uint64_t seed; /* draws the region, where the options' `random_region` applies */

    /* Then a resize as Pillow's: to both sides, or the shorter one to `resize_shorter`. */
    int32_t resize_height, resize_width, resize_shorter;
    wpx_interpolation interpolation;
    /* Then a center crop of this size, as torchvision's: a smaller image gets a border of zeros. */
    int32_t center_height, center_width;
    bool flip; /* then mirror left to right */

    /* Limits on a TIFF's structure; UINT64_MAX for none. They are here because they take effect
     * when it is opened: a `file` keeps those that it was opened with. */
    uint64_t max_pages;          /* in the file, and in one result; as many SubIFDs besides */
    uint64_t max_tags;           /* in one directory */
    uint64_t max_metadata_bytes; /* of one description, profile or other tag that is read whole */

    /* A damaged link to a TIFF's next page is an error, and not the end of its pages. Like the
     * limits, it takes effect when the file is opened. In a read, options.strict implies it. */
    bool strict;

    /* Microns per pixel. The pixels then come from the coarsest level of the series that is fine
     * enough, and are resized unless that level is within 2% of this. A region's `top` and `left`
     * stay in the pixels of `level`; its `height` and `width` are the result's. `index` must leave
     * Y and X whole. A file that states no pixel size is a WPX_ERROR_ARGUMENT. */
    double mpp;
    /* With options.random_region, `seed` draws a region within the source's own. */
    bool draw_within_region;
    /* The source is one of many parts of its file that are read over time, such as a slide's patch.
     * The parsed directories of a local `path` are then kept for later selections. They serve only
     * while the file is unchanged, and hold no descriptor between calls. A TIFF or JPEG 2000 file
     * goes to `other` only if it cannot be read without it. */
    bool is_selection;

    /* In place of a resize: to the largest size within this one that keeps the aspect ratio, as
     * ImageOps.contain chooses it; or to the size that options.choose_sizes gives. */
    bool size_is_chosen;
    int32_t fit_height, fit_width;
    /* The center crop's offsets are rounded down, as in transformers, and not half to even. */
    bool center_rounds_down;
    /* These apply in their order, after the flip. */
    const wpx_op *ops;
    size_t op_count;
    /* Then a border of the options' fill, or of zeros, brings the image to this size. The image
     * lies in the middle, as with ImageOps.pad, or at the top left. */
    int32_t pad_height, pad_width;
    bool pad_at_top_left;

    /* For a WPX_INDEX_LIST: in any order and with repeats, and negative from the end. */
    const int64_t *positions;
    size_t position_count;
    int64_t listed_axis_length; /* unless 0, the length that the list's axis must have */

    /* In place of a region: left, bottom, right and top in the map's coordinates. The region is the
     * smallest that covers them. Without the option `fill`, it ends at the image's edges. */
    double bounds[4];
    bool has_bounds;
    /* The part's mask takes its place: its mask band, or else its alpha. It has the same axes but
     * for the samples, and is 0 where a pixel has no data. A part with neither is a
     * WPX_ERROR_INDEX. */
    bool mask;
} wpx_source;

typedef struct wpx_info {
    size_t struct_size;
    const char *format; /* "jpeg", "tiff", "png", "jpeg2000" or "webp"; these strings are static */
    /* JPEG: "baseline", "extended", "progressive" or "lossless", the last three also with
     * "-arithmetic" appended. TIFF: "none", "lzw", "deflate", "zstd", "jpeg" and so on. PNG:
     * "deflate" or "interlaced". JPEG 2000: "jpeg2000". WebP: "lossy" or "lossless". */
    const char *compression;
    char axes[WPX_MAX_DIMS + 1]; /* tifffile's letters, such as "YXS" or "TCZYX" */
    wpx_dtype dtype;
    int ndim;
    int64_t shape[WPX_MAX_DIMS]; /* what a read without options gives */
    int bits;                    /* per sample */
    int orientation;             /* EXIF's 1 to 8; 1 where the file has none */
    uint64_t page_count;
    wpx_error
        warning; /* the damage that has cut the file's pages short; else its status is WPX_OK */
} wpx_info;

/* Describes the source's series, level or page. Reads headers only, and starts no CUDA unless they
 * are in GPU memory. */
WPX_API wpx_status wpx_get_info(const wpx_source *source, wpx_info *info, wpx_error *error);

/* ---- Open files ------------------------------------------------------------------------------
 * An open file reads its directories as they are needed and remembers them. Threads may share it.
 * None of this starts CUDA. What these functions point to is valid for as long as the file is. */

/* Opens the source's `path`, `reader` or `data`; the last two must outlive the file. With
 * `salvage`, a file that was cut short offers its complete pages, and reads from it warn. */
WPX_API wpx_status wpx_open(const wpx_source *source, bool salvage, wpx_file **file,
                            wpx_error *error);
/* Opens files as one. It has the series, levels, pages and metadata of the first, and each of its
 * arrays has a new first axis I, along which the files lie. The others are opened when they are
 * first read, and hold no descriptor. One of another shape or dtype fails the reads that need it.
 * The sources and their paths are copied. */
WPX_API wpx_status wpx_open_sequence(const wpx_source *sources, size_t count, bool salvage,
                                     wpx_file **file, wpx_error *error);
WPX_API wpx_file *wpx_file_retain(wpx_file *file);
/* Drops a reference to an open file. Accepts NULL. */
WPX_API void wpx_file_release(wpx_file *file);

/* Returns the file's version: for a URL, a text that differs between versions of its object, as far
 * as the server tells them apart; for a reader, its `version`; else "". */
WPX_API const char *wpx_file_version(const wpx_file *file);

/* Gives the text of wpx_file_version, but without the date of a server whose Last-Modified is
 * always the present time. Where the date may be such a one, this makes requests for up to a few
 * seconds. */
WPX_API wpx_status wpx_file_probe_version(wpx_file *file, const char **version, wpx_error *error);

/* While this thread waits for a server, a pipe or another call, it calls `goes_on` now and then;
 * false cancels that call. NULL ends this. It serves wpx_get_info, the functions of this section,
 * wpx_wait and the writing calls. Reads have `progress` instead. */
WPX_API void wpx_set_wait_callback(bool (*goes_on)(void *user), void *user);

/* Count a file's top-level pages, and its series. Both may have to walk the whole file. */
WPX_API wpx_status wpx_file_page_count(wpx_file *file, uint64_t *count, wpx_error *error);
WPX_API wpx_status wpx_file_series_count(wpx_file *file, size_t *count, wpx_error *error);

typedef struct wpx_description {
    size_t struct_size;
    const char *format, *compression; /* as in wpx_info */
    /* "shaped", "imagej", "ome", "lsm", "stk", "svs", "ndpi", "philips", "scn", "qpi",
     * "mmstack", "ndtiff", "scanimage", "eer", "generic", "page" or "sequence"; for a file of one
     * image, the format's name. */
    const char *kind;
    const char *name; /* of the series; "" if it has none */
    char axes[WPX_MAX_DIMS + 1];
    wpx_dtype dtype;
    int ndim;
    int64_t shape[WPX_MAX_DIMS];
    int64_t chunk_shape[WPX_MAX_DIMS]; /* of a strip or tile, along the same axes */
    size_t level_count;                /* of the series */
    double downsample;                 /* of this level */
    wpx_error warning; /* as in wpx_info, for the pages that have been found so far */
} wpx_description;

/* Describes the series, level or page of part->file. */
WPX_API wpx_status wpx_describe(const wpx_source *part, wpx_description *description,
                                wpx_error *error);

/* Ties a place in the image, whose first pixel reaches from 0 to 1, to one on the map. */
typedef struct wpx_control_point {
    double row, column, x, y, z;
} wpx_control_point;

/* One of GDAL's metadata items. */
typedef struct wpx_metadata_item {
    const char *name, *value;
    const char *domain; /* NULL for the default one */
    size_t band;        /* from 1; 0 for the whole image */
} wpx_metadata_item;

#define WPX_RPC_COUNT 92

/* What a file says about its pixels. NULL, 0 and false mean unknown. Text is as the file has it, so
 * it may not be UTF-8. */
typedef struct wpx_metadata {
    size_t struct_size;
    char size_axes[WPX_MAX_DIMS + 1]; /* the axes whose step is known, such as "ZYX" */
    double pixel_size[WPX_MAX_DIMS];  /* in that order, for this level */
    const char *units[WPX_MAX_DIMS];
    size_t channel_name_count;
    const char *const *channel_names;
    const char *description;
    const void *icc_profile;
    size_t icc_profile_size;
    bool has_transform;
    double transform[6]; /* x = a col + b row + c, y = d col + e row + f, for this level */
    int epsg;
    bool has_nodata;
    double nodata;
    /* A 64-bit integer that `nodata` only rounds, else 0. If `nodata` is negative, these are the
     * bits of an int64_t. A writer ignores an integer that does not round to `nodata`. */
    uint64_t nodata_bits;

    /* GeoTIFF's key directory, and the numbers and text that it points to, as the file has them.
     * They are left out if they say only what `epsg` says. A writer ignores keys that contradict
     * `epsg`. */
    const uint16_t *geo_keys;
    size_t geo_key_count; /* of its numbers, four for each key */
    const double *geo_doubles;
    size_t geo_double_count;
    const char *geo_text;
    size_t geo_text_size;
    const wpx_control_point *control_points; /* in place of a transform */
    size_t control_point_count;
    const double *rpc; /* the WPX_RPC_COUNT numbers of RPCCoefficientTag */

    /* Each of these four lists is NULL, or has a value for each sample of a pixel. A sample stands
     * for sample * scale + offset, in its unit. The meanings are GDAL's colour interpretations in
     * lower case, such as "red", "nir", "alpha" and "undefined"; or "premultiplied", for alpha that
     * the colours have been multiplied by. */
    size_t band_count;
    const double *scales, *offsets;
    const char *const *band_units, *const *band_meanings;
    const uint16_t *colormap; /* all reds, greens and then blues */
    size_t colormap_count;
    const wpx_metadata_item *items;
    size_t item_count;
    bool has_mask_band; /* wpx_source.mask reads it; a writer that gets no mask warns */
} wpx_metadata;

/* Gives the metadata of the series, level or page of part->file. */
WPX_API wpx_status wpx_get_metadata(const wpx_source *part, wpx_metadata *metadata,
                                    wpx_error *error);

typedef struct wpx_tag {
    size_t struct_size;
    uint16_t code;
    uint16_t type;    /* TIFF's number for it */
    const char *name; /* tifffile's, or NULL */
    uint64_t count;
    uint64_t bytes; /* of all its values */
} wpx_tag;

/* These list a top-level page's tags, in the file's order. wpx_tag_read writes tag.bytes to
 * `values`, in this machine's byte order. */
WPX_API wpx_status wpx_tag_count(wpx_file *file, int64_t page, size_t *count, wpx_error *error);
WPX_API wpx_status wpx_tag_at(wpx_file *file, int64_t page, size_t position, wpx_tag *tag,
                              wpx_error *error);
WPX_API wpx_status wpx_tag_read(wpx_file *file, int64_t page, size_t position, void *values,
                                wpx_error *error);

/* ---- Reading --------------------------------------------------------------------------------- */

typedef enum wpx_mode {
    WPX_MODE_DEFAULT = 0, /* as Pillow opens it: grey, RGB or CMYK */
    WPX_MODE_L = 1,
    WPX_MODE_RGB = 2,
    WPX_MODE_RGBA = 3,
    WPX_MODE_Y = 4 /* a YCbCr JPEG's luma plane, which is libjpeg's grey; for other files L */
} wpx_mode;

typedef enum wpx_layout {
    WPX_LAYOUT_DEFAULT = 0, /* HWC, but one channel gives HW */
    WPX_LAYOUT_HWC = 1,
    WPX_LAYOUT_CHW = 2
} wpx_layout;

typedef enum wpx_scaling {
    WPX_SCALE_DEFAULT = 0, /* WPX_SCALE_UNIT if there is a mean or std, else WPX_SCALE_NONE */
    WPX_SCALE_NONE = 1,
    WPX_SCALE_UNIT = 2,  /* divide by 2^bits - 1 */
    WPX_SCALE_FACTOR = 3 /* multiply by scale_factor */
} wpx_scaling;

/* How files reach a GPU. */
typedef enum wpx_io {
    WPX_IO_DEFAULT = 0, /* cuFile where it does DMA, and else pinned memory */
    WPX_IO_POSIX = 1,   /* through pinned memory */
    WPX_IO_CUFILE = 2   /* through libcufile, or an error if that cannot be used */
} wpx_io;

#define WPX_DEFAULT_MAX_PIXELS ((uint64_t)1 << 30)
#define WPX_DEFAULT_MAX_SCANS 1000
#define WPX_MAX_MEANS 512

/* The index with which `allocate` is asked for a stacked array. */
#define WPX_STACKED SIZE_MAX

/* The ranges from which a region is drawn, with the distribution of torchvision's
 * RandomResizedCrop. */
typedef struct wpx_region_ranges {
    double least_area, most_area;   /* as a share of the image's */
    double least_ratio, most_ratio; /* of width to height */
} wpx_region_ranges;

/* Gives the region (top, left, height, width) that a seed draws on an image of this size. */
WPX_API wpx_status wpx_random_region(const wpx_region_ranges *ranges, uint64_t seed, int64_t height,
                                     int64_t width, int64_t region[4], wpx_error *error);

/* A file for the caller to decode. */
typedef struct wpx_other {
    size_t index;     /* in the batch */
    const void *data; /* the callback sets this to NULL if the image is to fail in any case */
    size_t size;
    /* The callback sets this to a C-ordered (H, W) or (H, W, C) array in host memory, which is
     * copied when the callback has returned. If `pixels.data` stays NULL, the library reads the
     * image if it can, and otherwise the image keeps its error. */
    wpx_view pixels;
} wpx_other;

/* A TIFF's strip or tile, in a compression that the library lacks. */
typedef struct wpx_foreign_chunk {
    size_t struct_size;
    int compression;   /* TIFF's number */
    int parameters[3]; /* for EER: the bits of a run length, and of a place across and down */
    const void *data;  /* NULL only asks whether this compression can be decoded */
    size_t size;
    int64_t height, width; /* as it is stored */
    wpx_view pixels; /* to fill: the rows, columns and samples of it that lie within the image */
} wpx_foreign_chunk;

/* How to read. The steps apply in this order: the source's index, orient, background, mode, the
 * source's region, mpp, resize, center crop, flip, ops and pad, scaling, mean, std, dtype, layout.
 */
typedef struct wpx_read_options {
    size_t struct_size;
    wpx_device device; /* default: that of `out`, else of a source on a GPU, else WPX_DEVICE_AUTO */
    void *stream;      /* results on a GPU are written only after the work queued here */

    bool orient; /* apply the file's orientation */
    wpx_mode mode;
    wpx_scaling scaling;
    float scale_factor;
    const float *mean; /* one value, or one per channel for up to WPX_MAX_MEANS of them */
    size_t mean_count;
    const float *std;
    size_t std_count;
    wpx_dtype dtype; /* default: that of `out`, else float32 when scaling, else the file's */
    wpx_layout layout;

    bool salvage;     /* give what a damaged file still holds, and a warning */
    bool no_fallback; /* our kernels or an error; no effect with WPX_DEVICE_CPU */
    /* The most pixels that are decoded for one image or page, where a pixel counts once for every
     * four samples that it has, rounded up. UINT64_MAX for no limit. wpx_source has further
     * limits. */
    uint64_t max_pixels;
    /* Per progressive JPEG. 0 means WPX_DEFAULT_MAX_SCANS, or fewer for a large image. */
    uint32_t max_scans;

    bool stack;         /* batches: one (N, ...) array, whose failed slots are zero */
    bool stop_on_error; /* batches: after a failure, later images may end as WPX_ERROR_CANCELLED */

    /* The caller's destination, with any strides: the image's shape for wpx_read, and (N, ...) for
     * a batch, where it implies `stack`. Result arrays then point into it without owning it.
     * A failed wpx_read of a whole JPEG leaves it as it was; any other may have written a part. */
    const wpx_view *out;

    /* The caller's allocator, asked for several results at a time. Each view is C-ordered and
     * complete but for `data`, which it sets; false cancels the call. Where `data` stays NULL,
     * that image fails for lack of memory. The memory stays the caller's, also if the image fails
     * later, and is written only after the work that `stream` holds when this returns. A stack is
     * asked for anew if only bad images had the last one's shape; that one is then unused.
     * If sound images share a shape and their stack gets no memory, the call fails. */
    bool (*allocate)(void *user, size_t count, const size_t *indices, wpx_view *views);
    /* Called now and then with the number of finished images; false cancels the call. */
    bool (*progress)(void *user, size_t done, size_t count);
    /* Passed to all callbacks. They run on the calling thread, or on the job's after wpx_submit. */
    void *user;

    bool has_fill; /* a region may reach outside the image, and has this value there */
    double fill;   /* also the value of the tiles that a slide lacks */

    /* For each source that has no region or has `draw_within_region`; see its `seed`. */
    const wpx_region_ranges *random_region;
    /* The Pillow whose resizing to match, as 100 * major + minor: its releases differ in which axis
     * they resize first. Default: 1300. */
    int pillow_version;

    /* The caller's decoder, asked for several files at a time that would otherwise fail with
     * WPX_ERROR_UNSUPPORTED, and for PNG, JPEG 2000, WebP and a TIFF of PNG tiles (see
     * other_as_fallback). Their pixels then take the same steps. False cancels the call. */
    bool (*other)(void *user, size_t count, wpx_other *const *files);

    wpx_io io;

    /* A 64-bit integer that `fill` only rounds; if `fill` is negative, the bits of an int64_t. It
     * is ignored unless it rounds to `fill`. */
    uint64_t fill_bits;

    /* By default, damage that Pillow or tifffile reads past gives their pixels and a warning. This
     * makes it an error. `salvage` overrides it. */
    bool strict;

    /* `other` is asked only for files that cannot be read without it. By default it is also asked
     * first for the formats that the first release left to it. */
    bool other_as_fallback;
    /* With other_as_fallback: `other` is still asked first for a file whose result may not be that
     * of Pillow's convert: indices and single bits without a mode, 16-bit grey with one, colour
     * keys of other than 8 bits, an index with a mode, and damaged headers. `full_depth` turns this
     * off. */
    bool other_is_pillow;

    /* A 16-bit PNG with colour or alpha gives uint16. By default it gives its high bytes, as in
     * Pillow. */
    bool full_depth;

    /* Lays transparent pixels on this red, green and blue before the mode applies, as Pillow's
     * alpha_composite does. It implies WPX_MODE_RGB if there is no mode. */
    bool has_background;
    uint8_t background[3];

    /* In place of `fill`, for a pad: a value for each channel. Three give RGBA an opaque border. */
    double fill_colour[4];
    size_t fill_colour_count;

    /* Asked for the sources that have `size_is_chosen`, once they are decoded. `sizes` holds each
     * one's height and width, which it replaces with those to resize to. An image whose size it
     * sets to 0 fails. False cancels the call. */
    bool (*choose_sizes)(void *user, size_t count, const size_t *indices, int64_t (*sizes)[2]);

    /* The caller's decoder for compressions that the library lacks. Unlike the other callbacks it
     * runs on any thread, and on several at once; it must not call the library. It describes a
     * failure in `error`, as WPX_ERROR_UNSUPPORTED if it lacks the compression too. */
    wpx_status (*decode_chunk)(void *user, const wpx_foreign_chunk *chunk, wpx_error *error);
} wpx_read_options;

/* Reads one image and waits for it. `options` may be NULL, and so may `array`, as with `out`. After
 * a salvage the result is WPX_OK, while error->status is WPX_ERROR_CORRUPT and the message is the
 * warning; after a clean read error->status is WPX_OK. */
WPX_API wpx_status wpx_read(const wpx_source *source, const wpx_read_options *options,
                            wpx_array **array, wpx_error *error);

/* Gives the transform, as in wpx_metadata, of the pixels that wpx_read would give. Reads headers
 * only. A source without a transform is a WPX_ERROR_ARGUMENT. */
WPX_API wpx_status wpx_get_transform(const wpx_source *source, const wpx_read_options *options,
                                     double transform[6], wpx_error *error);

#define WPX_TO_END UINT64_MAX

/* Reads the source's own bytes, as a 1-D uint8 array. A range that reaches past the end is cut
 * short there. Of the options, which may be NULL, it takes device, stream, out, allocate and io. */
WPX_API wpx_status wpx_read_bytes(const wpx_source *source, uint64_t offset, uint64_t size,
                                  const wpx_read_options *options, wpx_array **array,
                                  wpx_error *error);

/* Finds out whether files in this folder go to the GPU by DMA, so that WPX_IO_DEFAULT takes cuFile
 * for them. Fails if libcufile cannot be used at all. Either way, error->message says why. Starts
 * CUDA. */
WPX_API wpx_status wpx_probe_cufile(const char *folder, wpx_device device, bool *direct,
                                    wpx_error *error);

typedef struct wpx_batch wpx_batch;

/* Reads `count` images and waits for them. A strip or tile that several of them need from one open
 * file is decoded once. A bad image is reported through the batch; the call
 * itself fails only for wrong options, a failed device, a cancelling callback, or a lack of memory
 * that is not due to one image's size. */
WPX_API wpx_status wpx_read_batch(const wpx_source *sources, size_t count,
                                  const wpx_read_options *options, wpx_batch **batch,
                                  wpx_error *error);

/* Makes several batches of `count` images, and decodes each image once. batches[k] is what
 * wpx_read_batch gives for sources[k] and options[k]. Only the region, the later steps and the
 * destination may differ: the files, their parts and how they are decoded are those of k = 0. */
WPX_API wpx_status wpx_read_views(const wpx_source *const *sources, size_t count,
                                  const wpx_read_options *const *options, size_t view_count,
                                  wpx_batch **batches, wpx_error *error);

/* Applies the steps of a read, from the background on, to pixels that are decoded already. Each
 * image has the shape (H, W), or three axes in the order `layout`; 2 or 4 channels end with alpha.
 * It is read after the work that its stream holds. One with no axes stands for an image that has
 * failed. Of each of `steps`, only the name, the region and the later steps count. */
WPX_API wpx_status wpx_transform(const wpx_view *images, wpx_layout layout, const wpx_source *steps,
                                 size_t count, const wpx_read_options *options, wpx_batch **batch,
                                 wpx_error *error);

/* wpx_read_batch in two halves. wpx_submit copies `sources` and `options` (but not what a source
 * points to), notes what the streams hold, and returns at once. Call wpx_wait exactly once: it
 * frees the job, whatever it returns. Only then may the results be used, on any stream. */
typedef struct wpx_job wpx_job;
WPX_API wpx_status wpx_submit(const wpx_source *sources, size_t count,
                              const wpx_read_options *options, wpx_job **job, wpx_error *error);
WPX_API wpx_status wpx_wait(wpx_job *job, wpx_batch **batch, wpx_error *error);

WPX_API size_t wpx_batch_count(const wpx_batch *batch);
/* These return how many images failed, and how many were salvaged. */
WPX_API size_t wpx_batch_error_count(const wpx_batch *batch);
WPX_API size_t wpx_batch_warning_count(const wpx_batch *batch);
/* These return an image's error and its warning, or NULL where there is none. Each is valid for as
 * long as the batch is. */
WPX_API const wpx_error *wpx_batch_error(const wpx_batch *batch, size_t index);
WPX_API const wpx_error *wpx_batch_warning(const wpx_batch *batch, size_t index);
/* Whether the image's warning names damage that options.strict would refuse. Other warnings tell of
 * what even a strict read allows, such as a missing file of an OME data set. */
WPX_API bool wpx_batch_is_damaged(const wpx_batch *batch, size_t index);
WPX_API wpx_route wpx_batch_route(const wpx_batch *batch, size_t index);

/* Where the points of a source lie in its result. Coordinates are rows and then columns, and pixel
 * (0, 0) reaches from 0 to 1 in both. The source's are those that its region is given in. */
typedef struct wpx_geometry {
    size_t struct_size;
    int64_t source_size[2], size[2];
    /* Coordinate i in the result is matrix[i][0] * row + matrix[i][1] * column + matrix[i][2]. An
     * affine op that has no inverse makes it NaN. */
    double matrix[2][3];
} wpx_geometry;

/* Gives one image's geometry, or that image's error. A result without the axes Y and X has none,
 * which is a WPX_ERROR_ARGUMENT. */
WPX_API wpx_status wpx_batch_geometry(const wpx_batch *batch, size_t index, wpx_geometry *geometry,
                                      wpx_error *error);

/* Gives one image, or that image's error. Neighbours share allocations of up to 32 MiB, each of
 * which is freed with its last array; wpx_array_copy detaches one. */
WPX_API wpx_status wpx_batch_array(const wpx_batch *batch, size_t index, wpx_array **array,
                                   wpx_error *error);
/* Gives the (N, ...) array of a stacked batch. Its shape is that of the first sound image; without
 * one, and without `out`, it is (N, 0, 0, 0). */
WPX_API wpx_status wpx_batch_stacked(const wpx_batch *batch, wpx_array **array, wpx_error *error);
/* Brings all results of a batch from its GPU to the host at once, which is much quicker than a
 * wpx_array_copy for each. Arrays that have been taken stay on the GPU. No other thread may use the
 * batch meanwhile, and it stays as it is if this fails. The results must not lie in the caller's
 * memory. */
WPX_API wpx_status wpx_batch_download(wpx_batch *batch, wpx_error *error);
/* Frees a batch. Accepts NULL. Arrays taken from the batch stay valid. */
WPX_API void wpx_batch_free(wpx_batch *batch);

/* ---- Writing ---------------------------------------------------------------------------------
 * An array may lie on a GPU or on the host, with any strides. It is read after the work that its
 * view's stream holds, and must stay unchanged until the call returns. */

typedef enum wpx_format {
    WPX_FORMAT_DEFAULT = 0, /* by the path's extension */
    WPX_FORMAT_JPEG = 1,
    WPX_FORMAT_TIFF = 2,
    WPX_FORMAT_PNG = 3
} wpx_format;

/* Returns the format that a file name's suffix stands for, as wpx_info.format names it; or NULL.
 * `written_as`, unless it is NULL, receives the format that the suffix chooses for a new file. */
WPX_API const char *wpx_format_of_name(const char *name, wpx_format *written_as);

typedef enum wpx_subsampling {
    WPX_SUBSAMPLING_DEFAULT = 0, /* 4:2:0 */
    WPX_SUBSAMPLING_444 = 1,
    WPX_SUBSAMPLING_422 = 2,
    WPX_SUBSAMPLING_420 = 3
} wpx_subsampling;

typedef enum wpx_compression {
    WPX_COMPRESSION_NONE = 0,
    WPX_COMPRESSION_PACKBITS = 1,
    WPX_COMPRESSION_LZW = 2,
    WPX_COMPRESSION_DEFLATE = 3,
    WPX_COMPRESSION_ZSTD = 4,
    WPX_COMPRESSION_JPEG = 5
} wpx_compression;

typedef enum wpx_tiff_kind {
    WPX_TIFF_DEFAULT = 0, /* OME if the path ends in .ome.tif or .ome.tiff, else shaped */
    WPX_TIFF_SHAPED = 1,  /* with the shape and axes as tifffile writes them */
    WPX_TIFF_OME = 2,
    WPX_TIFF_IMAGEJ = 3,
    WPX_TIFF_COG = 4
} wpx_tiff_kind;

/* How a pyramid's level is made from the one before. */
typedef enum wpx_reduction { WPX_REDUCE_MEAN = 0, WPX_REDUCE_NEAREST = 1 } wpx_reduction;

/* What a TIFF's samples mean. By default three or four are RGB, and all others grey. */
typedef enum wpx_photometric {
    WPX_PHOTOMETRIC_DEFAULT = 0,
    WPX_PHOTOMETRIC_MINISBLACK = 1,
    WPX_PHOTOMETRIC_MINISWHITE = 2,
    WPX_PHOTOMETRIC_RGB = 3,
    WPX_PHOTOMETRIC_PALETTE = 4,
    WPX_PHOTOMETRIC_CMYK = 5
} wpx_photometric;

/* What the first sample after the colours is. By default the metadata's band_meanings say it;
 * without those, the last of four in RGB is straight alpha, unless the image is a map. */
typedef enum wpx_alpha {
    WPX_ALPHA_DEFAULT = 0,
    WPX_ALPHA_NONE = 1,
    WPX_ALPHA_PREMULTIPLIED = 2,
    WPX_ALPHA_STRAIGHT = 3
} wpx_alpha;

/* As `levels`: until one tile holds the smallest. */
#define WPX_ALL_LEVELS (-1)

typedef struct wpx_tag_value {
    uint16_t code, type; /* TIFF's numbers */
    uint64_t count;
    const void *values; /* in this machine's byte order */
} wpx_tag_value;

typedef struct wpx_write_options {
    size_t struct_size;
    wpx_format format;
    /* Encoded bytes go to the host, unless this is a GPU. Our kernels encode what lies on a GPU or
     * goes to one; other arrays too if a GPU is usable, unless this is WPX_DEVICE_CPU. */
    wpx_device device;
    void *stream;     /* arrays are read only after the work queued here */
    bool no_fallback; /* our kernels or an error */

    /* What the axes are: tifffile's letters, or else where the channels lie. By default a last axis
     * of 3 or 4 is colour, and all else is grey pages. */
    const char *axes;
    wpx_layout layout;
    /* What the format can hold of it is written; a JPEG or PNG takes the ICC profile. */
    const wpx_metadata *metadata;
    double resolution[2]; /* pixels an inch, across and then down */

    /* JPEG, as in Pillow. The first three also serve WPX_COMPRESSION_JPEG, and `exif` and `comment`
     * a PNG. */
    int quality; /* 1 to 100; default 75 */
    wpx_subsampling subsampling;
    bool optimize;
    uint32_t restart_blocks, restart_rows; /* MCUs, or else rows of them, to a restart marker */
    const void *exif;                      /* an APP1 segment's content */
    size_t exif_size;
    const void *comment;
    size_t comment_size;

    /* The fields up to `allocate` are for TIFF. A PNG takes `compression_level` and `colormap`. */
    const char *name; /* of the series, in OME and shaped files */
    /* A description to write in place of the metadata's. Of the metadata's, the part that lays out
     * another file's pages is left out. */
    const char *description;
    wpx_compression compression;
    /* For the CPU's Deflate and Zstandard. With a level, libzstd takes the place of our kernels. */
    int compression_level;
    int predictor; /* 1 for none, 2 or 3; -1 for the one that suits the dtype */
    uint32_t tile_height, tile_width, rows_per_strip;
    wpx_tiff_kind kind;
    bool bigtiff; /* even where it is not needed */
    int levels;   /* of the pyramid, with the full size */
    wpx_reduction reduction;
    const wpx_tag_value *tags;
    size_t tag_count;
    int resolution_unit; /* in place of the inch, by TIFF's number: 1 for none, 3 for the cm */
    wpx_photometric photometric;
    wpx_alpha alpha;
    const uint16_t *colormap; /* all reds, greens and then blues; it implies a palette */
    size_t colormap_count;    /* 3 * 256 for uint8, 3 * 65536 for uint16 */

    /* As in wpx_read_options. Results are 1-D arrays of uint8; progress counts the array's bytes.
     */
    bool (*allocate)(void *user, size_t count, const size_t *indices, wpx_view *views);
    bool (*progress)(void *user, size_t done, size_t count);
    void *user;

    /* For JPEG and PNG: the values that become the 8-bit samples 0 and 255, unless both are 0. The
     * array may then have any real dtype. Samples are rounded and clipped, and NaN gives 0. */
    double value_range[2];

    /* If not NULL, this is told of metadata that the file cannot hold, and of settings that its
     * likely readers get wrong. Its status is then WPX_ERROR_UNSUPPORTED, and else WPX_OK. A
     * wpx_writer sets it when it is opened. wpx_convert warns through its error instead. */
    wpx_error *warning;
    /* For a TIFF of one image that is neither OME nor ImageJ: its mask band, as rows and columns of
     * bool or uint8 that are 0 where a pixel has no data. */
    const wpx_view *mask;
    bool mask_follows; /* in place of `mask`, for wpx_writer_append_mask */

    /* For a wpx_writer whose first axis is one of pages. The file gets its name with the first step
     * along that axis, and from then on holds all complete steps, whatever ends the writer or the
     * process. */
    bool keep_partial;
    /* For wpx_convert: the caller will put the new file in the source's place, as by an upload. It
     * is then refused if writing over the source itself would be. */
    bool replaces_source;
    /* For a TIFF that is encoded to host memory: lets `allocate` be asked early for a guessed,
     * larger size, which is quicker. The result's shape gives the true size. Refusing that request
     * does not cancel the call. After a refusal or a bad guess, `allocate` is asked again for the
     * same index, with the exact size. The first memory must then stay valid until the call
     * returns, and is the caller's to free. */
    bool allocates_early;
} wpx_write_options;

/* Encodes a whole file, as an array of bytes whose route says what encoded it. */
WPX_API wpx_status wpx_encode(const wpx_view *image, const wpx_write_options *options,
                              wpx_array **bytes, wpx_error *error);

/* Encodes a file for each image; they may differ in size. An image that the format cannot hold
 * fails the call, with its index in the message. */
WPX_API wpx_status wpx_encode_batch(const wpx_view *images, size_t count,
                                    const wpx_write_options *options, wpx_batch **batch,
                                    wpx_error *error);

/* Writes an array to a file. The file appears under its name only when it is complete; until then,
 * and after any failure, one that was there is untouched. `route` may be NULL. */
WPX_API wpx_status wpx_write(const char *path, const wpx_view *image,
                             const wpx_write_options *options, wpx_route *route, wpx_error *error);

/* Writes one series of a TIFF block by block, in bounded memory. One thread at a time may use
 * it. */
typedef struct wpx_writer wpx_writer;

/* As the length of a writer's first axis, which must be one of pages: it ends up as long as what
 * has been appended. */
#define WPX_GROWING INT64_MIN

/* Starts a TIFF of this shape and dtype. Copies the options, with all that they point to. */
WPX_API wpx_status wpx_writer_open(const char *path, int ndim, const int64_t *shape,
                                   wpx_dtype dtype, const wpx_write_options *options,
                                   wpx_writer **writer, wpx_error *error);
/* Appends the next planes, with the series' last axes; or the next rows of one plane. */
WPX_API wpx_status wpx_writer_append(wpx_writer *writer, const wpx_view *block, wpx_error *error);
/* Appends the next rows of the mask band, before or after those of the image. */
WPX_API wpx_status wpx_writer_append_mask(wpx_writer *writer, const wpx_view *rows,
                                          wpx_error *error);
/* Publishes the file if it is complete. Frees the writer, whatever it returns. */
WPX_API wpx_status wpx_writer_finish(wpx_writer *writer, wpx_route *route, wpx_error *error);
/* Frees the writer, and publishes nothing but what keep_partial keeps. Accepts NULL. */
WPX_API void wpx_writer_abort(wpx_writer *writer);

/* Reads what the source names and writes it to `path`, which may be its own file. A TIFF is written
 * in bounded memory. The source's axes, metadata, mask, kind, tiles and pyramid are kept where
 * `writing` has none; its compression is not. Both options may be NULL, and `reading` has no `out`
 * or `stack`. After WPX_OK, error->status is WPX_OK too, unless the message is a warning: of a
 * salvage (WPX_ERROR_CORRUPT), or of other series or metadata that were left out
 * (WPX_ERROR_UNSUPPORTED). A file is not replaced if its pages or metadata would be lost: that is a
 * WPX_ERROR_ARGUMENT. */
WPX_API wpx_status wpx_convert(const wpx_source *source, const wpx_read_options *reading,
                               const char *path, const wpx_write_options *writing, wpx_route *route,
                               wpx_error *error);

#ifdef __cplusplus
}
#endif

#endif
