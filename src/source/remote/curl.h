/* The part of libcurl's stable ABI that we use. The system's library is opened at run time: it
 * knows where the system's certificates are, and programs that read no URL do not need it.
 * Nothing here may be newer than 7.61, which is RHEL 8's. */
#ifndef WPX_SOURCE_REMOTE_CURL_H
#define WPX_SOURCE_REMOTE_CURL_H

#include <time.h>

#include "warpix.h"

enum {
    CURLOPT_WRITEDATA = 10001,
    CURLOPT_URL = 10002,
    CURLOPT_PROXY = 10004,
    CURLOPT_WRITEFUNCTION = 20011,
    CURLOPT_USERAGENT = 10018,
    CURLOPT_LOW_SPEED_LIMIT = 19,
    CURLOPT_LOW_SPEED_TIME = 20,
    CURLOPT_COOKIE = 10022,
    CURLOPT_HTTPHEADER = 10023,
    CURLOPT_HEADERDATA = 10029,
    CURLOPT_COOKIEFILE = 10031,
    CURLOPT_CAINFO = 10065,
    CURLOPT_HEADERFUNCTION = 20079,
    CURLOPT_HTTP_VERSION = 84,
    CURLOPT_CAPATH = 10097,
    CURLOPT_BUFFERSIZE = 98,
    CURLOPT_NOSIGNAL = 99,
    CURLOPT_ACCEPT_ENCODING = 10102,
    CURLOPT_COOKIELIST = 10135,
    CURLOPT_SOCKOPTFUNCTION = 20148,
    CURLOPT_SOCKOPTDATA = 10149,
    CURLOPT_CONNECTTIMEOUT_MS = 156,
    CURLOPT_NOPROXY = 10177,
    CURLOPT_PROTOCOLS = 181,
    CURLOPT_PATH_AS_IS = 234,
    CURLOPT_SUPPRESS_CONNECT_HEADERS = 265,
    CURLOPT_RESOLVER_START_FUNCTION = 20272,
    CURLOPT_RESOLVER_START_DATA = 10273,
    CURLMOPT_MAXCONNECTS = 6,
    CURLINFO_OS_ERRNO = 0x200000 + 25,
    CURLINFO_COOKIELIST = 0x400000 + 28,
    CURLINFO_REDIRECT_URL = 0x100000 + 31,
    CURL_GLOBAL_DEFAULT = 3,
    CURL_HTTP_VERSION_1_1 = 2,
    CURLPROTO_HTTP = 1,
    CURLPROTO_HTTPS = 2,
    CURL_WAIT_POLLIN = 1,
    CURLMSG_DONE = 1
};

enum {
    CURLE_OK = 0,
    CURLE_UNSUPPORTED_PROTOCOL = 1,
    CURLE_URL_MALFORMAT = 3,
    CURLE_FAILED_INIT = 2,
    CURLE_OUT_OF_MEMORY = 27,
    CURLE_OPERATION_TIMEDOUT = 28,
    CURLE_ABORTED_BY_CALLBACK = 42,
    CURLE_WRONG_CERTIFICATE_NAME = 51, /* from 7.62 on, the next one covers this too */
    CURLE_PEER_FAILED_VERIFICATION = 60,
    CURLE_BAD_CONTENT_ENCODING = 61,
    CURLE_SSL_CACERT_BADFILE = 77
};

typedef struct curl_message {
    int kind;
    void *easy;
    union {
        void *unused;
        int result;
    } data;
} curl_message;

typedef struct curl_slist {
    char *text;
    struct curl_slist *next;
} curl_slist;

typedef struct curl_waitfd {
    int descriptor;
    short events, happened;
} curl_waitfd;

typedef struct curl_library {
    int (*global_init)(long flags);
    time_t (*getdate)(const char *text, const time_t *unused);
    void *(*easy_init)(void);
    int (*easy_setopt)(void *easy, int option, ...);
    int (*easy_getinfo)(void *easy, int fact, ...);
    const char *(*easy_strerror)(int result);
    void (*easy_cleanup)(void *easy);
    void *(*slist_append)(void *list, const char *text);
    void (*slist_free_all)(void *list);
    void *(*multi_init)(void);
    int (*multi_setopt)(void *multi, int option, ...);
    int (*multi_add_handle)(void *multi, void *easy);
    int (*multi_remove_handle)(void *multi, void *easy);
    int (*multi_perform)(void *multi, int *running);
    int (*multi_wait)(void *multi, curl_waitfd *extra, unsigned count, int milliseconds,
                      int *ready);
    curl_message *(*multi_info_read)(void *multi, int *left);
} curl_library;

/* libcurl's functions, valid once curl_load has succeeded. */
extern curl_library curl;

wpx_status curl_load(wpx_error *error);

/* curl_enter and curl_leave go around calls that take locks of libcurl or of its TLS library; not
 * to be nested. A fork waits for those calls, and so does the process's exit, at which the TLS
 * library frees its state. */
void curl_enter(void);
void curl_leave(void);

#endif
