/* Results in size-tagged structs. */
#ifndef WPX_API_TAGGED_H
#define WPX_API_TAGGED_H

#include <string.h>

#include "base/error.h"
#include "base/sizes.h"

/* Fills as much of the caller's struct as both sides know, and leaves its size as it is. */
static inline wpx_status give_tagged(void *theirs, const void *ours, size_t our_size,
                                     wpx_error *error)
{
    size_t size = *(size_t *)theirs;
    if (size <= sizeof size)
        return FAIL(error, WPX_ERROR_ARGUMENT, "struct_size is %zu; set it with WPX_INIT", size);
    memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size,
           min_size(size, our_size) - sizeof size);
    return WPX_OK;
}

#endif
