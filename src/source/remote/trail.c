#include "source/remote/trail.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/io_pool.h"

static bool copy_cookies(const curl_slist *from, curl_slist **to)
{
    for (; from; from = from->next) {
        curl_slist *longer = curl.slist_append(*to, from->text);
        if (!longer)
            return false;
        *to = longer;
    }
    return true;
}

wpx_status trail_begin(kept_trail *kept, bool from_start, trail *own, wpx_error *error)
{
    lock_take(OBJECT_LOCK);
    bool goes_on = true;
    while (goes_on && !from_start && claim_holds(&kept->scout))
        goes_on = claim_wait(&kept->scout, OBJECT_LOCK);
    const char *url = from_start ? NULL : kept->latest.url;
    *own = (trail){.url = url ? strdup(url) : NULL,
                   .left_origin = url && kept->latest.left_origin,
                   .generation = kept->latest.generation,
                   .scouts = goes_on && kept->lost && !claim_holds(&kept->scout)};
    if (own->scouts) {
        claim_begin(&kept->scout);
        kept->lost = false;
    }
    bool copied = (!url || own->url) && copy_cookies(kept->latest.cookies, &own->cookies);
    lock_leave(OBJECT_LOCK);
    return !goes_on ? watch_fail(error) : copied ? WPX_OK : FAIL_MEMORY(error);
}

static bool same_url(const trail *one, const trail *other)
{
    return one->url && other->url ? strcmp(one->url, other->url) == 0 : one->url == other->url;
}

static void replace_url(trail *latest, char *url, bool left_origin)
{
    free(latest->url);
    latest->url = url;
    latest->left_origin = left_origin;
    latest->generation++;
}

void trail_end(kept_trail *kept, trail *own, trail_outcome outcome)
{
    trail *latest = &kept->latest;
    lock_take(OBJECT_LOCK);
    /* A slow request must not undo what later ones have found. */
    bool current = own->generation == latest->generation;
    if (current && outcome == TRAIL_GIVEN_UP && latest->url) {
        replace_url(latest, NULL, false);
        kept->lost = true;
    } else if (current && outcome == TRAIL_SERVED && !same_url(own, latest)) {
        replace_url(latest, own->url, own->left_origin);
        own->url = NULL;
    }
    if (own->got_cookies) {
        curl_slist *before = latest->cookies;
        latest->cookies = own->cookies;
        own->cookies = before;
    }
    if (own->scouts)
        claim_end(&kept->scout);
    lock_leave(OBJECT_LOCK);
    trail_free(own);
}

void trail_free(trail *own)
{
    free(own->url);
    if (own->cookies)
        curl.slist_free_all(own->cookies);
    *own = (trail){0};
}
