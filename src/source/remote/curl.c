#include "source/remote/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "base/watch.h"

curl_library curl;

/* A name lookup may hold a thread inside for long, and loading may wait for the fork in turn. */
#define LONGEST_WAIT_TO_CLOSE 2

static pthread_rwlock_t gate;
static _Thread_local bool closed_here;

static void close_gate(void)
{
    struct timespec end = deadline_after(LONGEST_WAIT_TO_CLOSE);
    closed_here = closed_here || pthread_rwlock_timedwrlock(&gate, &end) == 0;
}

static void open_gate(void)
{
    if (closed_here)
        pthread_rwlock_unlock(&gate);
    closed_here = false;
}

static void make_gate(void)
{
    gate = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    closed_here = false;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    make_gate();
    pthread_atfork(close_gate, open_gate, make_gate);
}

void curl_enter(void)
{
    pthread_rwlock_rdlock(&gate);
}

void curl_leave(void)
{
    pthread_rwlock_unlock(&gate);
}

static pthread_once_t tried_once = PTHREAD_ONCE_INIT;
static wpx_error failure;

#define ENTRY(name) {"curl_" #name, offsetof(curl_library, name)}
static const struct {
    const char *name;
    size_t offset;
} entries[] = {
    ENTRY(global_init),         ENTRY(getdate),       ENTRY(easy_init),    ENTRY(easy_setopt),
    ENTRY(easy_getinfo),        ENTRY(easy_strerror), ENTRY(easy_cleanup), ENTRY(slist_append),
    ENTRY(slist_free_all),      ENTRY(multi_init),    ENTRY(multi_setopt), ENTRY(multi_add_handle),
    ENTRY(multi_remove_handle), ENTRY(multi_perform), ENTRY(multi_wait),   ENTRY(multi_info_read)};

static void load(void)
{
    const char *chosen = secure_getenv("WARPIX_LIBCURL");
    bool usual = !chosen || !*chosen;
    void *library = dlopen(usual ? "libcurl.so.4" : chosen, RTLD_NOW | RTLD_LOCAL);
    if (!library && usual)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        error_set(&failure, WPX_ERROR_SOURCE,
                  "URLs need libcurl, which could not be loaded; install your system's libcurl4 or "
                  "libcurl package, or set WARPIX_LIBCURL to its path (%s)",
                  dlerror());
        return;
    }
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        void *function = dlsym(library, entries[i].name);
        if (!function) {
            error_set(&failure, WPX_ERROR_SOURCE,
                      "URLs need libcurl 7.61 or later, and this one has no %s", entries[i].name);
            return;
        }
        memcpy((char *)&curl + entries[i].offset, (void *)&function, sizeof function);
    }
    if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        error_set(&failure, WPX_ERROR_SOURCE, "libcurl could not be started");
    else
        (void)atexit(close_gate);
}

static void load_inside(void)
{
    curl_enter();
    load();
    curl_leave();
}

wpx_status curl_load(wpx_error *error)
{
    pthread_once(&tried_once, load_inside);
    return failure.status == WPX_OK ? WPX_OK : error_copy(error, &failure);
}
