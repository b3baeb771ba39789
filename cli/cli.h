/* The `warpix` command. It uses the library through warpix.h alone. */
#ifndef CLI_H
#define CLI_H

#include <stdio.h>

#include "warpix.h"

/* Beside EXIT_SUCCESS, and EXIT_FAILURE for "something could not be done". */
#define EXIT_USAGE 2
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

/* ---- Commands: argv[0] is the command's name, and the result is the exit status ---- */

int run_info(int argc, char **argv);
int run_decode(int argc, char **argv);
int run_doctor(int argc, char **argv);

/* ---- usage.c ---- */

_Noreturn void show_help(void);
PRINTF_LIKE _Noreturn void usage_error(const char *format, ...);
/* getopt_long, but it ends the program for -h and for a wrong option. `letters` starts with ":". */
struct option;
int next_option(int argc, char **argv, const char *letters, const struct option *options);

/* ---- text.c ---- */

/* Ends the program if an allocation gave NULL. */
void *allocated(void *memory);
/* The caller frees the result. */
PRINTF_LIKE char *format_text(const char *format, ...);
/* Writes control characters and bytes that are not UTF-8 as \xNN, so a name stays one line. */
void print_plain(FILE *out, const char *text);
/* A quoted string. Returns false if it had to replace bytes that are not UTF-8. */
bool print_json_string(FILE *out, const char *text);
/* A line on standard error. */
PRINTF_LIKE void complain(const char *format, ...);
/* Keeps one changing line on standard error, if that is a terminal. */
PRINTF_LIKE void show_progress(const char *format, ...);
void clear_progress(void);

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
/* What follows the last slash. */
const char *last_part(const char *path);
/* Whether `path` is a regular file with an image's header. Leaves pipes and devices unread. */
bool peek_image(const char *path, wpx_info *info);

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
    bool overwrite;
} save_options;

/* NumPy's type code, such as "u1"; NULL where .npy has none or pixels are never of that type. */
const char *npy_type_code(wpx_dtype dtype);
/* Creates the folder and its parents. Returns 0 or an errno. */
int make_folders(const char *folder);
/* Arranges that an interrupt leaves no half-written file behind. */
void guard_unfinished_files(void);
/* Writes a C-ordered host array whose samples have `bits` bits. The file appears under `path`
 * only when it is complete. Returns 0 or an errno. */
int save_image(const wpx_view *image, int bits, const char *path, const save_options *options);

/* ---- decode_flags.c ---- */

#define MAX_CHANNELS 4

typedef struct decode_request {
    char **arguments;
    int argument_count;
    const char *folder; /* NULL: decode, but keep nothing */
    save_options save;
    wpx_read_options read; /* points to the two arrays below */
    float mean[MAX_CHANNELS], std[MAX_CHANNELS];
} decode_request;

/* Ends the program on a wrong flag. */
void parse_decode_flags(int argc, char **argv, decode_request *request);

#endif
