/* What the fuzz targets share. A target aborts on a fault. It returns whether the input was
 * accepted all the way to its last check, as each seed has to be. */
#ifndef WARPIX_FUZZ_H
#define WARPIX_FUZZ_H

#include "../c/harness.h"

/* Keeps an execution short. */
enum { MOST_PIXELS = 1 << 18 };

typedef struct input {
    const uint8_t *data;
    size_t size;
} input;

typedef bool fuzz_target(input in);
fuzz_target fuzz_jpeg_header, fuzz_tiff_header;
fuzz_target fuzz_description, fuzz_imagej, fuzz_svs, fuzz_geotiff, fuzz_exif;
fuzz_target fuzz_philips, fuzz_qptiff, fuzz_ndpi;
fuzz_target fuzz_jpeg, fuzz_jpeg_2000, fuzz_png, fuzz_png_writing, fuzz_scan_script;
fuzz_target fuzz_tiff_layout, fuzz_packbits, fuzz_lzw, fuzz_deflate, fuzz_zstd, fuzz_zstd_writing;

/* The target that an argument --target=NAME names. Exits if there is none. */
fuzz_target *choose_target(int count, char **arguments);

/* These take from the input's front, and give less, or zeros, at its end. */
static inline input take(input *in, size_t size)
{
    input front = {in->data, size < in->size ? size : in->size};
    in->data += front.size;
    in->size -= front.size;
    return front;
}

static inline unsigned take_byte(input *in)
{
    return in->size > 0 ? *take(in, 1).data : 0;
}

static inline unsigned take_short(input *in)
{
    unsigned low = take_byte(in);
    return low | take_byte(in) << 8;
}

static inline wpx_source source_in(input in)
{
    return (wpx_source){.struct_size = sizeof(wpx_source), .data = in.data, .size = in.size};
}

/* Whether a call succeeded. If it did not, it must have said why, and not blamed the machine. */
bool succeeded(wpx_status status, const wpx_error *error);

/* A host copy of what the device reads without an error or a warning, or else NULL. */
wpx_array *read_cleanly(const wpx_source *source, wpx_read_options options, wpx_device device);

typedef enum verdict { REFUSED, SAME, DIFFERENT } verdict;

/* Reads on the CPU and with the kernels. REFUSED if either finds fault with the source. */
verdict compare_routes(const wpx_source *source, wpx_read_options options);

/* Reads with the fallback turned on. REFUSED unless that takes the route hybrid. */
verdict compare_hybrid_route(const wpx_source *source);

/* Whether its coefficients could overflow the inverse DCT. `tables` is a TIFF's, or empty. */
bool jpeg_overflows(input tables, input file);

enum { JPEG_OPTION_BYTES = 5 };

/* The options that those bytes choose for an image. Its region is set in `source`. */
wpx_read_options choose_options(input reading, const wpx_info *info, wpx_source *source);

/* With the options that those bytes choose. DIFFERENT only where coefficients overflow. */
verdict compare_jpeg(input reading, input file);

/* Opens a file and asks it everything. Whether its first series could be read. */
bool explore(input file, bool salvage);

enum { BYTE = 1, ASCII = 2, SHORT = 3, LONG = 4, DOUBLE = 12 };

typedef struct tiff_tag {
    uint16_t code, type;
    input values;
} tiff_tag;

/* Equal pages of bytes, which share one chunk. */
typedef struct tiff_recipe {
    uint32_t pages, height, width, compression;
    bool tiled;
    input chunk;
    size_t gap;           /* before the chunk, which ends the file */
    const tiff_tag *tags; /* of the first page */
    size_t tag_count;
} tiff_recipe;

/* The caller frees its data, which has no byte to spare. */
input make_tiff(const tiff_recipe *recipe);

#endif
