/* The caller's reading options, checked and completed. */
#ifndef WPX_PLAN_REQUEST_H
#define WPX_PLAN_REQUEST_H

#include "pixel/convert.h"
#include "warpix.h"

/* Without `salvage`, a file that lacks most of its data may still give an image of this size. */
#define MOST_MADE_UP_PIXELS ((uint64_t)1 << 24)

typedef struct read_request {
    /* With defaults filled in. Its pointers to data are NULL: the fields below replace them. */
    long double fill; /* with its offset; 0 without has_fill */
    wpx_read_options options;
    bool single; /* wpx_read: `out` has no batch axis, and messages name no index */
    bool luma;   /* the mode was Y, and `options` has L */
    bool has_out;
    wpx_view out;
    bool random_region;
    wpx_region_ranges ranges;

    bool arithmetic; /* the values change */
    value_rule values;
    size_t means_count;
    /* Whether 8-bit samples need `table`, which is filled in either way. */
    bool mapped;
    element_table table;
    /* For one channel or for each, as means_count says; `values` has the first few. */
    float mean[WPX_MAX_MEANS], std[WPX_MAX_MEANS];
} read_request;

/* `options` may be NULL. Needs no GPU, and leaves the device unresolved. */
wpx_status request_make(const wpx_read_options *options, size_t count, bool single,
                        read_request *request, wpx_error *error);

/* The dtype of the result for a file with this many bits a sample. */
wpx_dtype request_dtype(const read_request *request, int bits);

/* Of `table`, as far as it is filled in. */
size_t request_table_bytes(const read_request *request);

/* Its `mean` and `std` point into the request. */
convert_rule request_rule(const read_request *request);

wpx_status request_check_ranges(const wpx_region_ranges *ranges, wpx_error *error);

/* The channels of the result, for a file with this many. */
uint32_t request_channels(const read_request *request, uint32_t samples);

/* Whether mean and std suit a result with this many channels. */
wpx_status request_check_channels(const read_request *request, uint32_t channels, wpx_error *error);

/* Whether values can be converted to it. */
wpx_status request_check_dtype(wpx_dtype dtype, wpx_error *error);

/* Whether an EXIF or TIFF orientation, after the transposition that 5 to 8 have, reverses the
 * result's rows, and its columns. */
static inline bool orientation_flips_rows(int value)
{
    return value == 3 || value == 4 || value == 7 || value == 8;
}

static inline bool orientation_flips_columns(int value)
{
    return value == 2 || value == 3 || value == 6 || value == 7;
}

/* Reads a size-tagged struct of the caller's into ours, which may be older or newer. */
wpx_status copy_tagged(void *ours, size_t our_size, const void *theirs, const char *type,
                       wpx_error *error);

/* cast_bits for a value that may be any 64-bit integer. */
uint64_t exact_element(long double value, wpx_dtype dtype);

#endif
