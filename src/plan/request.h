/* The caller's reading options, checked and completed. */
#ifndef WPX_PLAN_REQUEST_H
#define WPX_PLAN_REQUEST_H

#include "pixel/convert.h"
#include "warpix.h"

/* Without `salvage`, a file that lacks most of its data may still give an image of this size. */
#define MOST_MADE_UP_PIXELS ((uint64_t)1 << 24)

typedef struct read_request {
    long double fill; /* with its remainder; 0 without has_fill */
    /* `options` has the defaults filled in. Its pointers to data are NULL: the fields below replace
     * them. */
    wpx_read_options options;
    bool single; /* wpx_read: `out` has no batch axis, and messages name no index */
    bool luma;   /* the mode was Y, and `options` has L */
    bool has_out;
    wpx_view out;
    bool random_region;
    wpx_region_ranges ranges;

    /* The results will be transformed, so resized samples of over 8 bits are not rounded. */
    bool keeps_fractions;
    /* Of a source's own region, only the part in the image is read, unless it has `mpp`. */
    bool clips_regions;

    bool arithmetic; /* scaling, mean or std changes the values */
    value_rule values;
    size_t means_count;
    /* Whether 8-bit samples need `table`, which is filled in either way. */
    bool mapped;
    element_table table;
    /* The mean and std, for one channel or for each, as means_count says; `values` has the first
     * few. */
    float mean[WPX_MAX_MEANS], std[WPX_MAX_MEANS];
} read_request;

/* Checks and completes the options, which may be NULL. Needs no GPU, and leaves the device
 * unresolved. */
wpx_status request_make(const wpx_read_options *options, size_t count, bool single,
                        read_request *request, wpx_error *error);

/* Makes the request for the pixels that `request` would scale and cast: each in memory of its own,
 * with the file's dtype and axes. */
void request_for_pixels(const read_request *request, read_request *plain);

/* Returns the mode that the options give or imply. */
static inline wpx_mode request_mode(const wpx_read_options *options)
{
    return !options->mode && options->has_background ? WPX_MODE_RGB : options->mode;
}

/* Returns the dtype of the result for a file with this many bits a sample. */
wpx_dtype request_dtype(const read_request *request, int bits);

/* Returns the bytes of `table` that are filled in. */
size_t request_table_bytes(const read_request *request);

/* Returns the rule for converting values. The rule's `mean` and `std` point into the request. */
convert_rule request_rule(const read_request *request);

wpx_status request_check_ranges(const wpx_region_ranges *ranges, wpx_error *error);

/* Returns the number of channels in the result, for a file with this many samples a pixel. */
uint32_t request_channels(const read_request *request, uint32_t samples);

/* Fails unless mean and std suit a result with this many channels. */
wpx_status request_check_channels(const read_request *request, uint32_t channels, wpx_error *error);

/* Fails unless values can be converted to this dtype. */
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

/* Returns an element's bits as cast_bits does, for a value that may be any 64-bit integer. */
uint64_t exact_element(long double value, wpx_dtype dtype);

#endif
