/* The `warpix` command. It uses the library through warpix.h alone. */
#ifndef CLI_H
#define CLI_H

#include <stdio.h>

#include "warpix.h"

/* The exit status for wrong usage. EXIT_FAILURE means that something could not be done. */
#define EXIT_USAGE 2
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* ---- Commands: argv[0] is the command's name, and the result is the exit status ---- */

int run_info(int argc, char **argv);
int run_decode(int argc, char **argv);
int run_convert(int argc, char **argv);
int run_doctor(int argc, char **argv);

/* ---- series.c: what `info` says of a TIFF's series ---- */

/* Prints indented lines, or a JSON member with a comma before it. After a failure, what was printed
 * is still well formed. */
wpx_status print_series(wpx_file *file, bool json, wpx_error *error);

/* ---- usage.c ---- */

_Noreturn void show_help(void);
PRINTF_LIKE _Noreturn void usage_error(const char *format, ...);
/* getopt_long, but it ends the program for -h and for a wrong option. `letters` starts with ":". */
struct option;
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* ---- text.c ---- */

/* Ends the program if an allocation gave NULL. */
void *allocated(void *memory);
/* As sprintf, into a new string that the caller frees. */
PRINTF_LIKE char *format_text(const char *format, ...);
/* Writes control characters and bytes that are not UTF-8 as \xNN, so a name stays one line. */
void print_plain(FILE *out, const char *text);
/* Prints a quoted string. Returns false if it had to replace bytes that are not UTF-8. */
bool print_json_string(FILE *out, const char *text);
void print_shape(const int64_t *shape, int ndim, const char *separator);
/* Where a message advises to raise an option such as max_pixels, this puts the flag --max-pixels in
 * its place. It takes over `message`, and the caller frees the result. */
char *with_flag(char *message);
/* Prints a line on standard error. */
PRINTF_LIKE void complain(const char *format, ...);
/* Keeps one changing line on standard error, if that is a terminal. */
PRINTF_LIKE void show_progress(const char *format, ...);
void clear_progress(void);
/* The time in seconds, from an arbitrary start. */
double now(void);

/* ---- walk.c ---- */

typedef struct walker {
    /* `name` is the end of `path`: the part below a named folder, or a named file's last part. */
    void (*visit)(void *user, const char *path, const char *name);
    void *user;
    size_t skipped;    /* entries of folders that are not images */
    size_t unreadable; /* folders that could not be listed; each was reported */
} walker;

/* Visits `argument`, or if it is a folder the images in and below it, sorted by name. */
void walk(walker *w, const char *argument);
bool is_folder(const char *path);
/* What follows the last slash of `path`. */
const char *last_part(const char *path);
/* Describes a part of the file at `path`; `part` may be NULL. False if that fails or the file is
 * not a regular one: pipes and devices are left unread. */
bool peek_image(const char *path, const wpx_source *part, wpx_info *info);

/* ---- url.c ---- */

bool is_url(const char *path);
/* A path for messages: a URL loses its password and query, which can be secrets. The caller frees
 * the results of these two functions. */
char *shown_path(const char *path);
char *url_file_name(const char *url);

/* Opens the URLs among the arguments ahead of their turn, side by side. */
typedef struct url_opener url_opener;

/* Each URL is opened with the limits of `like`, which must outlive the opener. */
url_opener *opener_create(char **arguments, int count, const wpx_source *like, bool salvage);
/* Returns the open file of an argument, or NULL if it could not be opened. Call it for each URL, in
 * order. */
wpx_file *opener_take(url_opener *u, int argument, wpx_error *error);
void opener_free(url_opener *u);

/* ---- storage.c ---- */

/* The storage for every source that may be a URL. */
wpx_storage *url_storage(void);
/* Has an effect only before the first call of url_storage. */
void set_max_spool_bytes(uint64_t bytes);

/* ---- names.c: where each result goes ---- */

typedef struct namer namer;

/* Results mirror the tree below the deepest folder that holds all the `arguments`. */
namer *namer_create(const char *folder, const char *suffix, char **arguments, int count);
/* A path that no other result has and that holds no input. `name` is as in walker.visit; the
 * caller frees the result. */
char *namer_claim(namer *n, int argument, const char *name);
void namer_free(namer *n);

/* ---- save.c ---- */

typedef enum file_format { FORMAT_NPY, FORMAT_PPM } file_format;

typedef struct save_options {
    file_format format;
    bool grey; /* a .ppm holds grey pixels, not RGB */
    bool overwrite;
} save_options;

/* NumPy's type code, such as "u1"; NULL where .npy has none. */
const char *npy_type_code(wpx_dtype dtype);
/* Creates the folder and its parents. Returns 0 or an errno. */
int make_folders(const char *folder);
/* Arranges that an interrupt leaves no half-written file behind. */
void guard_unfinished_files(void);
/* Writes an array whose samples have `bits` bits. The file appears under `path` only when it is
 * complete. Returns NULL, or why it failed; the caller frees that. */
char *save_image(const wpx_array *image, int bits, const char *path, const save_options *options);

/* ---- part.c: the part of each file that `decode` reads ---- */

/* The longest --index has an integer for each axis, and an ellipsis. */
#define MAX_INDICES (WPX_MAX_DIMS + 1)

/* These end the program on a wrong value. */
int64_t parse_integer(const char *flag, const char *text, int64_t least);
/* Sets the index of `part`, with `index` as its room. */
void parse_index(const char *text, wpx_index index[MAX_INDICES], wpx_source *part);
void parse_bounds(const char *text, wpx_source *part);
void parse_region(const char *text, wpx_source *part);
/* Parses HEIGHT,WIDTH, or one SIDE, which goes to `height` and sets `width` to 0. */
void parse_sides(const char *flag, const char *text, int32_t *height, int32_t *width);
void parse_resize(const char *text, wpx_source *part);
void parse_center_crop(const char *text, wpx_source *part);

/* Counts the pixels, and the samples of each, that the part's index, region, resize and center crop
 * leave of the array that `info` describes. Where they do not fit it, the read will fail and these
 * numbers mean nothing. */
void measure_part(const wpx_source *part, const wpx_info *info, double *pixels, double *samples);

/* ---- reading_flags.c ---- */

typedef struct decode_request {
    bool is_info; /* accept only the flags that info takes */
    char **arguments;
    int argument_count;
    const char *folder; /* NULL: decode, but keep nothing */
    save_options save;
    wpx_source part; /* each file's source, but for its path; points to `index` */
    wpx_index index[MAX_INDICES];
    wpx_read_options read; /* points to the two arrays below */
    float mean[WPX_MAX_MEANS], std[WPX_MAX_MEANS];
} decode_request;

/* Prints a line of --help for each reading flag. */
void print_reading_flags(void);

#define FIRST_OWN_FLAG 512
#define MAX_OWN_FLAGS 32

/* Applies the reading flags to `request` until it meets one of the command's `own` flags, and
 * returns that flag's value: a letter, or a number from FIRST_OWN_FLAG on. After the last flag, it
 * sets the request's arguments and returns -1. */
int next_own_flag(int argc, char **argv, const char *letters, const struct option *own,
                  size_t own_count, decode_request *request);
/* The position of `text` among `choices`, which are separated by "|". */
int parse_choice(const char *flag, const char *text, const char *choices);
/* Parses a whole number from 1 to `largest`. */
uint64_t parse_limit(const char *flag, const char *text, uint64_t largest);

/* ---- decode_flags.c ---- */

/* Ends the program on a wrong flag. */
void parse_decode_flags(int argc, char **argv, decode_request *request);

/* ---- convert_flags.c ---- */

typedef struct convert_request {
    decode_request reading;
    const char *in, *out;
    wpx_write_options write; /* the format stays the default without --format */
    bool has_compression;
    const char *tiff_flag; /* a given flag that only a TIFF takes, or NULL */
} convert_request;

/* Ends the program on a wrong flag. */
void parse_convert_flags(int argc, char **argv, convert_request *request);

/* ---- convert_names.c ---- */

typedef struct convert_task {
    char *in, *out;
    wpx_format format;
} convert_task;

typedef struct convert_list {
    convert_task *tasks;
    size_t count;
    bool to_folder;
    size_t skipped, unreadable; /* as in walker */
} convert_list;

/* Lists all the work first, so that no result is taken for an input, or replaces another's. */
convert_list list_conversions(const convert_request *request);
void free_conversions(convert_list *list);

#endif
