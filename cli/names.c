/* Gives each result a path of its own.
 *
 * Folders are mirrored, so only siblings can want the same name. The first gets a.npy, and a later
 * one keeps its whole name (a.jpg.npy), or failing that gets a number (a.jpg-2.npy). */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli.h"

struct namer {
    char *folder; /* ends in a slash */
    const char *suffix;
    char **bases; /* per argument: the real folder that it is, or is in, with a last slash */
    int base_count;
    size_t root_length; /* of the folder that all bases start with */
    /* An open-addressed set of hashes: of claimed paths, and of the arguments' inodes. Two that
     * happen to be equal only cost a result its first choice of name. 0 marks a free slot. */
    uint64_t *taken;
    size_t taken_count, capacity;
};

/* FNV-1a, with the well-mixed upper half folded into the bits that pick a slot. */
static uint64_t hash(const void *data, size_t size)
{
    uint64_t value = 0xCBF29CE484222325u;
    for (size_t i = 0; i < size; i++)
        value = (value ^ ((const unsigned char *)data)[i]) * 0x100000001B3u;
    return value ? value ^ (value >> 32) : 1;
}

static uint64_t inode_hash(const struct stat *status)
{
    uint64_t identity[] = {status->st_dev, status->st_ino};
    return hash(identity, sizeof identity);
}

static uint64_t *slot_of(const namer *n, uint64_t key)
{
    size_t at = key & (n->capacity - 1);
    while (n->taken[at] != 0 && n->taken[at] != key)
        at = (at + 1) & (n->capacity - 1);
    return &n->taken[at];
}

static void grow(namer *n)
{
    uint64_t *old = n->taken;
    size_t old_capacity = n->capacity;
    n->capacity = old_capacity ? 2 * old_capacity : 64;
    n->taken = allocated(calloc(n->capacity, sizeof *n->taken));
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i])
            *slot_of(n, old[i]) = old[i];
    free(old);
}

/* Returns false if the key was taken already. */
static bool take(namer *n, uint64_t key)
{
    uint64_t *slot = slot_of(n, key);
    if (*slot)
        return false;
    *slot = key;
    if (++n->taken_count > n->capacity / 2)
        grow(n);
    return true;
}

static char *with_last_slash(const char *folder)
{
    return format_text("%s%s", folder, *last_part(folder) ? "/" : "");
}

/* NULL for an argument that is a URL or does not exist: it has no say in where the others go. */
static char *base_of(namer *n, const char *argument)
{
    struct stat status;
    if (is_url(argument) || stat(argument, &status) != 0)
        return NULL;
    take(n, inode_hash(&status));
    char *folder = S_ISDIR(status.st_mode)
                       ? format_text("%s", argument)
                       : format_text("%.*s.", (int)(last_part(argument) - argument), argument);
    char *real = realpath(folder, NULL);
    char *base = real ? with_last_slash(real) : NULL;
    free(real);
    free(folder);
    return base;
}

namer *namer_create(const char *folder, const char *suffix, char **arguments, int count)
{
    namer *n = allocated(calloc(1, sizeof *n));
    n->folder = with_last_slash(folder);
    n->suffix = suffix;
    n->bases = allocated(calloc(count, sizeof *n->bases));
    n->base_count = count;
    grow(n);

    const char *first = NULL;
    for (int i = 0; i < count; i++) {
        const char *base = n->bases[i] = base_of(n, arguments[i]);
        if (!base)
            continue;
        if (!first) {
            first = base;
            n->root_length = strlen(base);
        }
        size_t shared = 0;
        for (size_t at = 0; at < n->root_length && base[at] == first[at]; at++)
            if (base[at] == '/')
                shared = at + 1;
        n->root_length = shared;
    }
    return n;
}

/* An image with any suffix can be an input, through a folder that is yet to be walked. */
static bool holds_input(const namer *n, const char *path)
{
    struct stat status;
    wpx_info info;
    return stat(path, &status) == 0 &&
           (*slot_of(n, inode_hash(&status)) != 0 || peek_image(path, NULL, &info));
}

char *namer_claim(namer *n, int argument, const char *name)
{
    const char *below_root = n->bases[argument] ? n->bases[argument] + n->root_length : "";
    const char *dot = strrchr(last_part(name), '.');
    size_t stem_length = dot && dot != last_part(name) ? (size_t)(dot - name) : strlen(name);
    for (unsigned attempt = 0;; attempt++) {
        char number[16] = "";
        if (attempt >= 2)
            snprintf(number, sizeof number, "-%u", attempt);
        int length = (int)(attempt == 0 ? stem_length : strlen(name));
        char *path =
            format_text("%s%s%.*s%s%s", n->folder, below_root, length, name, number, n->suffix);
        if (take(n, hash(path, strlen(path))) && !holds_input(n, path))
            return path;
        free(path);
    }
}

void namer_free(namer *n)
{
    if (!n)
        return;
    for (int i = 0; i < n->base_count; i++)
        free(n->bases[i]);
    free(n->bases);
    free(n->taken);
    free(n->folder);
    free(n);
}
