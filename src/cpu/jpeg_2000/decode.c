#include "cpu/jpeg_2000/decode.h"

#include <stdio.h>

#include <openjpeg.h>

#include "base/error.h"
#include "base/reader.h"
#include "base/view.h"
#include "format/jpeg_2000/header.h"
#include "format/jpeg_2000/setup.h"

#define CAUSE_SIZE 160

typedef struct input {
    const uint8_t *data;
    size_t size, offset;
} input;

static OPJ_SIZE_T on_read(void *to, OPJ_SIZE_T size, void *context)
{
    input *from = context;
    size = min_size(size, from->size - from->offset);
    memcpy(to, from->data + from->offset, size);
    from->offset += size;
    return size > 0 ? size : (OPJ_SIZE_T)-1;
}

static OPJ_BOOL on_seek(OPJ_OFF_T offset, void *context)
{
    input *from = context;
    if (offset < 0 || (size_t)offset > from->size)
        return OPJ_FALSE;
    from->offset = (size_t)offset;
    return OPJ_TRUE;
}

static OPJ_OFF_T on_skip(OPJ_OFF_T count, void *context)
{
    const input *from = context;
    return on_seek((OPJ_OFF_T)from->offset + count, context) ? count : -1;
}

static void on_error(const char *message, void *context)
{
    char *cause = context;
    if (!cause[0])
        (void)snprintf(cause, CAUSE_SIZE, "%.*s", (int)strcspn(message, "\n"), message);
}

static wpx_status check_components(const image_stream *wanted, const opj_image_t *image,
                                   wpx_error *error)
{
    size_t bits = 8 * dtype_size(wanted->dtype);
    bool fits = image->numcomps == wanted->samples && bits <= 32 && wanted->dtype != WPX_FLOAT16 &&
                wanted->dtype != WPX_FLOAT32;
    for (size_t i = 0; fits && i < image->numcomps; i++) {
        const opj_image_comp_t *component = &image->comps[i];
        fits = component->data && component->w > 0 && component->h > 0 && component->prec > 0 &&
               component->prec <= bits;
    }
    return fits ? WPX_OK
                : FAIL(error, WPX_ERROR_CORRUPT, "its jpeg2000 data does not hold %u samples of %s",
                       wanted->samples, wpx_dtype_name(wanted->dtype));
}

/* Returns a component's value at a pixel. A subsampled component's values are repeated. */
static int64_t value_at(const opj_image_comp_t *component, size_t row, size_t column)
{
    if (component->dx > 1 || component->dy > 1) {
        row /= component->dy;
        column /= component->dx;
    }
    return component
        ->data[min_size(row, component->h - 1) * component->w + min_size(column, component->w - 1)];
}

/* The rounded factors and the truncation are those of OpenJPEG's tools, which tifffile uses. */
static void ycbcr_to_rgb(int64_t pixel[3], unsigned bits)
{
    int64_t most = ((int64_t)1 << bits) - 1, middle = (most + 1) / 2, luma = pixel[0];
    double cb = (double)(pixel[1] - middle), cr = (double)(pixel[2] - middle);
    pixel[0] = luma + (int64_t)(1.402 * cr);
    pixel[1] = luma - (int64_t)(0.344 * cb + 0.714 * cr);
    pixel[2] = luma + (int64_t)(1.772 * cb);
    for (int i = 0; i < 3; i++)
        pixel[i] = pixel[i] < 0 ? 0 : pixel[i] > most ? most : pixel[i];
}

static void put_sample(uint8_t *row, size_t index, unsigned bits, int64_t value)
{
    if (bits == 8)
        row[index] = (uint8_t)value;
    else if (bits == 16)
        ((uint16_t *)row)[index] = (uint16_t)value;
    else
        ((uint32_t *)row)[index] = (uint32_t)value;
}

static void place(const image_stream *wanted, const opj_image_t *image, sample_rows rows)
{
    const opj_image_comp_t *components = image->comps;
    size_t samples = image->numcomps;
    /* A bare codestream names no colours; subsampling, as in Aperio's 33003, gives YCbCr away. */
    const jpeg_2000_setup *setup = wanted->setup;
    bool ycbcr = (samples >= 3 && image->color_space == OPJ_CLRSPC_SYCC) ||
                 (samples == 3 && (components[1].dx > 1 || (setup && setup->ycbcr)));
    unsigned bits = 8 * (unsigned)dtype_size(wanted->dtype);
    for (size_t row = 0; row < wanted->box.height; row++) {
        uint8_t *to = rows.data + row * rows.pitch;
        for (size_t column = 0; ycbcr && column < wanted->box.width; column++) {
            int64_t pixel[3];
            for (size_t i = 0; i < 3; i++)
                pixel[i] = value_at(&components[i], row, column);
            ycbcr_to_rgb(pixel, components[0].prec);
            for (size_t i = 0; i < 3; i++)
                put_sample(to, column * samples + i, bits, pixel[i]);
        }
        for (size_t i = ycbcr ? 3 : 0; i < samples; i++)
            for (size_t column = 0; column < wanted->box.width; column++)
                put_sample(to, column * samples + i, bits, value_at(&components[i], row, column));
    }
}

static wpx_status run(const image_stream *wanted, opj_codec_t *codec, opj_stream_t *stream,
                      opj_image_t **image, sample_rows to, wpx_error *error)
{
    input from = {wanted->data, wanted->size};
    opj_stream_set_user_data(stream, &from, NULL);
    opj_stream_set_user_data_length(stream, from.size);
    opj_stream_set_read_function(stream, on_read);
    opj_stream_set_seek_function(stream, on_seek);
    opj_stream_set_skip_function(stream, on_skip);
    char cause[CAUSE_SIZE] = "";
    opj_set_error_handler(codec, on_error, cause);
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    /* Threads of its own, which OPJ_NUM_THREADS asks for, would keep their errno to themselves. */
    opj_codec_set_threads(codec, 0);
    if (!opj_setup_decoder(codec, &parameters) || !opj_read_header(stream, codec, image) ||
        !opj_decode(codec, stream, *image) || !opj_end_decompress(codec, stream))
        return jpeg_2000_fail(cause[0] ? cause : "OpenJPEG cannot decode it", error);
    TRY(check_components(wanted, *image, error));
    place(wanted, *image, to);
    return WPX_OK;
}

static wpx_status decode(const image_stream *wanted, sample_rows to, wpx_error *error)
{
    bool bare = read_match(&(reader){wanted->data, wanted->size}, JPEG_2000_START, 4);
    if (wanted->header->facts.samples > wanted->samples)
        return jpeg_2000_fail("it has more components than its page", error);
    opj_codec_t *codec = opj_create_decompress(bare ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
    opj_stream_t *stream = opj_stream_create(16 * KIB, OPJ_TRUE);
    opj_image_t *image = NULL;
    wpx_status status =
        codec && stream ? run(wanted, codec, stream, &image, to, error) : FAIL_MEMORY(error);
    opj_image_destroy(image);
    opj_stream_destroy(stream);
    opj_destroy_codec(codec);
    return status;
}

const image_decoder cpu_jpeg_2000 = {.parse = jpeg_2000_parse_image, .decode = decode};
