/* What the files of the extension warpix._core share.
 *
 * A function that returns false or NULL has set a Python exception. All need the GIL. */
#ifndef WARPIX_PYTHON_CORE_H
#define WARPIX_PYTHON_CORE_H

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030B0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <warpix.h>

/* ---- helpers.c: calls into the package's Python modules ---------------------------------------
 */

typedef enum helper_module {
    PY_ARRAYS,
    PY_CHECKS,
    PY_CODECS,
    PY_ERRORS,
    PY_FRAMEWORKS,
    PY_OPS,
    PY_OTHER,
    PY_PIXELS,
    PY_SELECT,
    PY_SOURCES,
    PY_STORAGE
} helper_module;

/* `format` is Py_BuildValue's, and describes a tuple. */
PyObject *call_helper(helper_module module, const char *function, const char *format, ...);

/* The exception object for `error`. `of_image` marks a failure that one image may have caused. */
PyObject *error_object(const wpx_error *error, bool of_image);
/* The exception object for a failure of `source`, whose path it keeps. */
PyObject *source_error(const wpx_source *source, const wpx_error *error);
/* These two return NULL. raise_object takes over the reference, which may be NULL. */
PyObject *raise_object(PyObject *exception);
PyObject *raise_error(const wpx_error *error);
/* Raises the first value of the dict `errors`. Returns true if the dict is empty. */
bool raise_first(PyObject *errors);
/* Raises TypeError("<expectation>, not <type>"). */
void raise_type_error(const char *expectation, PyObject *got);

static inline bool wrong_type(const char *expectation, PyObject *got)
{
    raise_type_error(expectation, got);
    return false;
}

bool warn_of_salvage(const wpx_error *warning);
bool warn_of_omission(const wpx_error *warning);
/* Warns, once per process, if `reason` from wpx_device_resolve says why the GPU is unusable. */
bool warn_of_unusable_gpu(const wpx_error *reason);

/* ---- callback.c: calls from the library's threads, which need no GIL to make them -------------
 */

/* A cleanup handler. At shutdown Python ends a thread that asks for the GIL, but the library's
 * other threads may still use its stack. */
void sleep_for_ever(void *unused);
/* Runs `work` with the GIL. Once Python is shutting down, it returns false instead, with a message
 * in `error` unless that is NULL. */
bool with_gil(void (*work)(void *), void *argument, wpx_error *error);
/* Within with_gil: clears the current exception, describes it in `error`, and returns it. */
PyObject *report_exception(const char *what, wpx_error *error);

/* ---- codecs.c ---------------------------------------------------------------------------------
 */

/* The decode_chunk callback. It needs no GIL. */
wpx_status decode_by_imagecodecs(void *user, const wpx_foreign_chunk *chunk, wpx_error *error);

/* ---- signals.c --------------------------------------------------------------------------------
 */

typedef struct signal_watch {
    PyThreadState *thread; /* while the GIL is released */
    int64_t next_check;
    bool raised; /* a callback left an exception */
} signal_watch;

/* begin_watch releases the GIL. end_watch takes it back, and fails if a callback has raised. */
void begin_watch(signal_watch *watch);
bool end_watch(signal_watch *watch);
/* The `progress` callback, for a `user` that starts with a signal_watch. */
bool check_signals(void *user, size_t done, size_t count);

/* Releases the GIL for a call that describes a file. While that waits, signals are handled, so that
 * an exception may be set afterwards, whatever the call returns. */
PyThreadState *release_for_query(void);

PyObject *core_stop_when(PyObject *module, PyObject *flag);

/* ---- values.c ---------------------------------------------------------------------------------
 */

/* None sets neither `salvage` nor `strict`, which tolerates what Pillow and tifffile do. */
bool parse_salvage(PyObject *object, bool *salvage, bool *strict);
/* If `object` is an integer, sets `bits` to its lowest 64. */
bool parse_integer_bits(PyObject *object, uint64_t *bits);
bool parse_device(PyObject *object, wpx_device *device);
PyObject *device_name(wpx_device device);
/* Takes an integer handle, where 0 is the legacy stream. */
bool parse_stream(PyObject *object, void **stream);
/* Takes an integer handle or another library's stream. None leaves `stream` alone. */
bool parse_any_stream(PyObject *object, void **stream);
bool parse_io(PyObject *object, wpx_io *io);
/* Gives 0 for None, else the position in `choices` counted from 1, as the header's enums do. */
bool parse_choice(PyObject *object, const char *const *choices, const char *expectation,
                  int *choice);

bool parse_flag(PyObject *object, const char *expectation, bool *flag);
/* Whether `object` is Python's or NumPy's bool, which would otherwise pass for 1 or 0. */
bool is_bool(PyObject *object);

/* A positive integer. None, and all that is too large to matter, give UINT64_MAX. */
bool parse_limit(PyObject *object, const char *expectation, uint64_t *limit);

/* ---- sources.c --------------------------------------------------------------------------------
 */

/* The longest index that can be right: an integer for each axis, as many new ones, an ellipsis. */
enum { MAX_INDICES = 2 * WPX_MAX_DIMS + 1 };

/* What resident.c has learnt of a Python type, and its library's current stream on one GPU. */
typedef struct known_type {
    PyObject *type;
    const struct dl_exchange *exchange; /* for PyTorch */
    PyObject *cupy_uint8;               /* for CuPy: its uint8 dtype */
    PyObject *last_dtype; /* for CuPy: the latest image's dtype, which is our `dtype` */
    wpx_dtype dtype;
    int gpu;
    void *stream;
} known_type;

enum { KNOWN_TYPES = 4 };

/* Starts zeroed. Keeps what the sources point to alive, and at its size. */
typedef struct source_list {
    wpx_source *sources;
    PyObject **owners;
    PyObject **selections; /* NULL, or for each source its warpix.Selection or NULL */
    size_t count, capacity;
    /* NULL, or a dict from index to exception. Such a source is empty, and fails again. */
    PyObject *failures;
    wpx_index index[MAX_INDICES]; /* the index that all sources share */
    wpx_region_ranges ranges;     /* the ranges of all sources' random regions */
    PyObject *storage_options;    /* borrowed; NULL or None if there are none */
    PyObject *resolver;           /* a warpix._sources.Resolver, from the first URL on */
    PyObject *kept;               /* NULL, or a list of what else must stay alive */
    PyObject *firsts;             /* NULL, or a dict from a selected source to its first index */

    bool takes_selections;
    bool wants_parts; /* file objects need not be read whole */
    bool wants_bytes; /* file objects must be read whole, even fsspec's */
    void *stream;     /* the caller's stream, or NULL */
    bool generated;   /* the user's code runs between the items */
    wpx_device gpu;   /* the GPU of the first source that lies on a GPU */
    known_type types[KNOWN_TYPES];
} source_list;

/* Adds the only source of a call. Unlike in a batch, the source's own error is raised. */
bool gather_source(PyObject *object, source_list *list);
bool gather_sources(PyObject *iterable, source_list *list);
/* Adds the files that lie in one buffer. `spans` is what warpix._sources.spans returns. */
bool gather_packed(PyObject *buffer, PyObject *spans, source_list *list);
/* Adds `count` empty sources, which only carry options. */
bool gather_blanks(size_t count, source_list *list);
/* Gives `to` the sources of `from`, which must outlive it. */
bool copy_sources(const source_list *from, source_list *to);
void free_sources(source_list *list);
/* Adds a source in memory. It takes over the reference to `owner`, and never fails. */
bool append_memory(source_list *list, const void *data, size_t size, PyObject *owner);
/* Sets the device and the stream of the source that was added last. */
void place_last(source_list *list, wpx_device device, void *stream);
/* Keeps `object` until free_sources. It takes over the reference, and fails if that is NULL. */
bool keep_alive(source_list *list, PyObject *object);

/* ---- resident.c: arrays as sources ------------------------------------------------------------
 */

/* Adds the array `object` as a source if there is a quick way to, and sets `added`. */
bool try_resident(source_list *list, PyObject *object, bool *added);
/* Describes the image `object` in `view` if there is a quick way to, and sets `described`. The
 * caller keeps `object` alive. */
bool describe_resident(source_list *list, PyObject *object, wpx_view *view, bool *described);
/* Whether `object` is a 1-D uint8 warpix.Array, which add_array takes with any stride. */
bool is_byte_array(PyObject *object);
/* The stream to wait for before using a warpix.Array. Another library that shares it works on a
 * stream that we cannot know, so unless the caller has `named` one, the default is assumed. */
void *assumed_stream(PyObject *object, const void *named);
bool add_array(source_list *list, PyObject *object, void *stream);
/* Needs no GIL. Does nothing for the CPU or for NULL. */
wpx_status wait_for_stream(wpx_device device, void *stream, wpx_error *error);

/* ---- reader.c: file objects as sources --------------------------------------------------------
 */

/* Makes a wpx_reader for `file`, and returns the object that keeps the reader alive. */
PyObject *new_reader(PyObject *file, const wpx_reader **made);
/* Takes over `exception`, and returns it with what the file object raised as its cause. `owner` is
 * that of any source or open file. */
PyObject *blame_reader(PyObject *owner, PyObject *exception);

/* ---- storage.c --------------------------------------------------------------------------------
 */

/* The storage in an object that core_storage made. Any other object gives NULL, and no exception.
 */
wpx_storage *storage_in(PyObject *object);
PyObject *core_storage(PyObject *module, PyObject *args);

/* ---- selection.c: sources with options of their own -------------------------------------------
 */

extern PyTypeObject *selection_type;
extern PyType_Spec selection_spec;

/* Returns the source that a selection is of, borrowed. */
PyObject *selected_source(PyObject *selection);
/* Puts the selection's options in place of those that `source` has. It must outlive `source`. */
void apply_selection(PyObject *selection, wpx_source *source);

/* ---- part_options.c ---------------------------------------------------------------------------
 */

/* Sets the series, level and page of `source`, and checks that `index` may go with them. Each of
 * the four may be None. */
bool select_part(PyObject *series, PyObject *level, PyObject *index, PyObject *page,
                 wpx_source *source);

/* Parses an integer, and refuses a bool. */
bool parse_number(PyObject *object, const char *expectation, int64_t *value);

/* ---- geometry.c -------------------------------------------------------------------------------
 */

PyObject *core_random_region(PyObject *module, PyObject *args);

/* ---- handle.c: open files ---------------------------------------------------------------------
 */

extern PyTypeObject *handle_type;
extern PyType_Spec handle_spec;

PyObject *core_open(PyObject *module, PyObject *args);
/* Returns an object that keeps `file` open for as long as it lives. */
PyObject *hold_file(PyObject *handle, wpx_file **file);

/* The GPU that holds the file's bytes, or WPX_DEVICE_AUTO. */
wpx_device handle_gpu(PyObject *handle);

/* The description that was asked for last, and its str or NULL. All series of an OME file have the
 * whole XML, so a copy for each would take quadratic time and memory. */
typedef struct shared_text {
    const char *text;
    PyObject *object;
} shared_text;

shared_text *handle_description(PyObject *handle);

/* One library call on a file. begin_query releases the GIL; answered takes it back and raises a
 * failure; end_query lets go of the file, and of what the answer points to, and gives `result`. */
typedef struct file_query {
    PyObject *hold;
    wpx_file *file;
    PyThreadState *thread;
    wpx_error error;
} file_query;

bool begin_query(PyObject *handle, file_query *query);
bool answered(file_query *query, wpx_status status);
PyObject *end_query(file_query *query, PyObject *result);

/* ---- part.c: the series, levels and pages of open files ---------------------------------------
 */

extern PyTypeObject *part_type;
extern PyType_Spec part_spec;

/* Fills `source` from a Part, and returns an object that keeps its file open. */
PyObject *hold_part(PyObject *part, wpx_source *source, wpx_device *gpu);
/* Returns a source that has only the series, level and page of a Part. */
const wpx_source *part_numbers(PyObject *part);
PyObject *core_describe(PyObject *module, PyObject *part);
PyObject *core_metadata(PyObject *module, PyObject *part);
PyObject *core_get_transform(PyObject *module, PyObject *args);
/* A file's text, or None for NULL; and a list of such texts. */
PyObject *text_object(const char *text);
PyObject *text_list(const char *const *texts, size_t count);

/* ---- map.c: the metadata of maps --------------------------------------------------------------
 */

/* Gives None if the metadata has none of these fields. */
PyObject *map_tuple(const wpx_metadata *metadata);
/* Call free_map whatever it returns. The metadata borrows from the tuple. */
bool parse_map(PyObject *tuple, wpx_metadata *metadata);
void free_map(wpx_metadata *metadata);

/* ---- array.c ----------------------------------------------------------------------------------
 */

typedef struct array_object {
    PyObject base;
    wpx_array *array;
    wpx_route route; /* kept apart from `array`, so that unpickling can restore it */
    bool read_only;
    PyObject *weak_references;
} array_object;

extern PyTypeObject *array_type;
extern PyType_Spec array_spec;

/* Takes over the reference to `array`, also when it fails. */
PyObject *new_array(wpx_array *array, wpx_route route, bool read_only);
/* wpx_array_copy without the GIL. */
wpx_array *copy_array(const wpx_array *array, wpx_device device);
PyObject *integer_tuple(const int64_t *values, int count);
PyObject *route_name(wpx_route route);
bool same_device(wpx_device a, wpx_device b);
bool is_empty(const wpx_view *view);

/* ---- texture.c --------------------------------------------------------------------------------
 */

extern PyTypeObject *texture_type;
extern PyType_Spec texture_spec;

PyObject *array_to_texture(PyObject *self, PyObject *args, PyObject *keywords);

/* ---- index.c ----------------------------------------------------------------------------------
 */

/* Clamps the integer to int64_t, and never gives WPX_INDEX_OPEN. */
bool parse_integer(PyObject *object, int64_t *value);
/* `positions`, which starts as NULL, gets the bytes of a list of indices, also after a failure. If
 * it is NULL itself, lists are refused. */
bool parse_indices(PyObject *key, wpx_index indices[MAX_INDICES], size_t *count,
                   PyObject **positions);
/* Gives a source the index that parse_indices has made. */
void set_source_index(wpx_source *source, const wpx_index *indices, size_t count,
                      PyObject *positions);
/* The reverse of parse_indices. */
PyObject *index_tuple(const wpx_index *indices, size_t count, PyObject *positions);
PyObject *array_subscript(PyObject *self, PyObject *key);

/* ---- dtypes.c: how other libraries spell a dtype ----------------------------------------------
 */

const char *dtype_typestr(wpx_dtype dtype);
uint8_t dtype_dlpack_code(wpx_dtype dtype);
/* These three give WPX_DTYPE_DEFAULT where we have no such dtype. `name` is a str. */
wpx_dtype dtype_by_name(PyObject *name);
wpx_dtype dtype_by_typestr(const char *typestr);
wpx_dtype dtype_by_dlpack(uint8_t code, uint8_t bits);

/* ---- export.c: our arrays to other libraries --------------------------------------------------
 */

PyObject *array_dlpack(PyObject *self, PyObject *args, PyObject *keywords);
PyObject *array_dlpack_device(PyObject *self, PyObject *unused);
PyObject *array_cuda_interface(PyObject *self, void *unused);
PyObject *core_host_interface(PyObject *module, PyObject *array);

/* ---- borrow.c: other libraries' arrays to us --------------------------------------------------
 */

/* Starts zeroed. */
typedef struct borrowed {
    wpx_view view;
    PyObject *owner; /* keeps the memory alive */
    bool read_only;
    bool copied;       /* the producer gave a copy */
    void *lent_stream; /* from wpx_stream_acquire, or NULL */
} borrowed;

/* Borrows memory to write into. `stream` is the caller's, or NULL. Call give_back whatever it
 * returns. */
bool borrow_destination(PyObject *object, void *stream, borrowed *memory);
void give_back(borrowed *memory);
struct dl_tensor;
/* Fills `view` from a DLPack tensor, except for the device, which the caller has set. */
bool view_of_tensor(const struct dl_tensor *tensor, wpx_view *view);
bool parse_integers(PyObject *sequence, int count, int64_t *values);
PyObject *core_wrap(PyObject *module, PyObject *object);

/* ---- results.c --------------------------------------------------------------------------------
 */

extern PyTypeObject *results_type;
extern PyType_Spec results_spec;

/* Takes over `batch`, also when it fails. */
PyObject *new_results(wpx_batch *batch);

/* ---- other.c: the user's decoder --------------------------------------------------------------
 */

/* Starts zeroed, but for `function`. */
typedef struct other_decoder {
    PyObject *function; /* borrowed */
    PyObject *answers;  /* the latest results, whose pixels the library has yet to copy */
    PyObject *causes;   /* NULL, or a dict from index to what the function raised */
} other_decoder;

bool ask_other(other_decoder *decoder, const wpx_read_options *options, size_t count,
               wpx_other *const *files);
/* Takes over an image's exception, which may be NULL, and returns it with what the user's function
 * raised as its cause. */
PyObject *blame_other(const other_decoder *decoder, size_t index, PyObject *exception);
/* Keeps `exception` for blame_other. That of another option's function is a tuple with its name. */
bool keep_cause(other_decoder *decoder, size_t index, PyObject *exception);
void free_other(other_decoder *decoder);

/* ---- read.c and batches.c ---------------------------------------------------------------------
 */

PyObject *core_read(PyObject *module, PyObject *args);
PyObject *core_read_batch(PyObject *module, PyObject *args);
PyObject *core_read_views(PyObject *module, PyObject *args);
PyObject *core_transform(PyObject *module, PyObject *args);
PyObject *core_read_bytes(PyObject *module, PyObject *args);
PyObject *core_info(PyObject *module, PyObject *args);

/* Only the main thread handles signals. */
bool is_main_thread(void);

#endif
