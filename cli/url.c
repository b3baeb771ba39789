/* Arguments that are URLs. */
#include <ctype.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "cli.h"

enum { OPENED_AHEAD = 32 };

static bool is_http(const char *path)
{
    return strncasecmp(path, "http://", 7) == 0 || strncasecmp(path, "https://", 8) == 0;
}

static bool is_data(const char *path)
{
    return strncasecmp(path, "data:", 5) == 0 && strchr(path, ',') && access(path, F_OK) != 0;
}

bool is_url(const char *path)
{
    return is_http(path) || is_data(path) || strncasecmp(path, "s3://", 5) == 0;
}

char *shown_path(const char *path)
{
    if (!is_url(path))
        return format_text("%s", path);
    if (is_data(path))
        return format_text("%.*s,...", (int)strcspn(path, ","), path);
    const char *start = strchr(path, '/') + 2;
    const char *user_end = memrchr(start, '@', strcspn(start, is_http(path) ? "/?#" : "/"));
    const char *host = user_end ? user_end + 1 : start;
    int length = (int)(is_http(path) ? strcspn(host, "?#") : strlen(host));
    return format_text("%.*s%.*s", (int)(start - path), path, length, host);
}

char *url_file_name(const char *url)
{
    char *name = is_data(url) ? format_text("%s", "") : shown_path(url), *to = name;
    for (const char *at = last_part(name); *at; at++) {
        if (is_http(url) && *at == '%' && isxdigit((unsigned char)at[1]) &&
            isxdigit((unsigned char)at[2])) {
            long code = strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            *to++ = (char)(code == '/' || code < ' ' ? '_' : code);
            at += 2;
        } else {
            *to++ = *at;
        }
    }
    *to = '\0';
    if (*name)
        return name;
    free(name);
    return format_text("image");
}

typedef struct opening {
    const char *url; /* NULL in a free slot */
    const wpx_source *like;
    bool salvage, has_thread;
    pthread_t thread;
    wpx_file *file;
    wpx_error error;
} opening;

struct url_opener {
    char **arguments;
    int count, started;
    const wpx_source *like;
    bool salvage;
    opening slots[OPENED_AHEAD];
};

static void *open_url(void *user)
{
    opening *o = user;
    char *name = shown_path(o->url);
    wpx_source source = *o->like;
    source.path = o->url;
    source.name = name;
    source.storage = url_storage();
    if (wpx_open(&source, o->salvage, &o->file, &o->error) != WPX_OK)
        o->file = NULL;
    free(name);
    return NULL;
}

url_opener *opener_create(char **arguments, int count, const wpx_source *like, bool salvage)
{
    url_opener *u = allocated(calloc(1, sizeof *u));
    u->arguments = arguments;
    u->count = count;
    u->like = like;
    u->salvage = salvage;
    return u;
}

wpx_file *opener_take(url_opener *u, int argument, wpx_error *error)
{
    for (; u->started < u->count && u->started < argument + OPENED_AHEAD; u->started++) {
        if (!is_url(u->arguments[u->started]))
            continue;
        opening *o = &u->slots[u->started % OPENED_AHEAD];
        *o = (opening){.url = u->arguments[u->started], .like = u->like, .salvage = u->salvage};
        o->has_thread = pthread_create(&o->thread, NULL, open_url, o) == 0;
    }
    opening *o = &u->slots[argument % OPENED_AHEAD];
    if (o->has_thread)
        pthread_join(o->thread, NULL);
    else
        open_url(o);
    o->url = NULL;
    *error = o->error;
    return o->file;
}

void opener_free(url_opener *u)
{
    for (opening *o = u->slots; o < u->slots + OPENED_AHEAD; o++) {
        if (o->url && o->has_thread) {
            pthread_join(o->thread, NULL);
            wpx_file_release(o->file);
        }
    }
    free(u);
}
